image:
  # Required: where you pushed the image built from the project's Dockerfile.
  repository: ""
  # Empty means the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A new pod cannot issue IDs while the store is down, so capacity has to be
# running before it is needed. The chart runs replicas + spares pods, and drains
# of nodes may take only the spares.
warmPool:
  replicas: 2
  spares: 1

# Grows the pool by CPU use, and never shrinks it below replicas + spares.
autoscaling:
  enabled: false
  maxReplicas: 10
  targetCPUUtilization: 60
  # A pod that is removed during an outage cannot be replaced. One of:
  #   always
  #   never
  #   unlessCoasting  needs firn_coasting in the custom metrics API, and without it acts as never
  # Empty means never if the pods coast, and otherwise always.
  scaleIn: ""

store:
  # Empty means Lease objects in the release's namespace. Any other store URL
  # works, without a password: etcd://HOSTS, kubernetes://OTHER-NAMESPACE, ...
  url: ""
  # A Secret that holds the password for url.
  passwordSecret: {name: "", key: password}
  # A Secret that holds the whole URL, in place of the two above.
  urlSecret: {name: "", key: url}
  # A Secret to mount at /etc/firn/store, for the URL's ca_file, cert_file and key_file.
  filesSecret: ""

# A second store, so that no ID repeats if either loses writes. It is set as the
# first is, and its filesSecret is mounted at /etc/firn/witness.
witness:
  # Empty means Lease objects in the release's namespace, unless the store is Leases too.
  url: ""
  # With true, there is no witness.
  none: false
  passwordSecret: {name: "", key: password}
  urlSecret: {name: "", key: url}
  filesSecret: ""

# A Job creates the Firn namespace at `helm install`, and never at an upgrade.
# Turn it off to join a namespace that exists, so that a wrong name is refused.
setup:
  enabled: true

# Flags of `firn serve`. Empty means its default.
generator:
  namespace: ""
  layout: ""
  ttl: ""
  lanes: ""
  maxLanes: ""
  workerRange: ""
  # fence or coast.
  onOutage: ""
  maxCoast: ""
  onClockBack: ""
  # The field that names the node in worker records: the pod (metadata.name)
  # or the machine that it runs on (spec.nodeName).
  nodeNameFrom: metadata.name

counters:
  # Counters for that Job to create. Each is the arguments of `firn counter create`,
  # as in [orders, "receipts:* --strict"]. With no witness, add --trust-store.
  create: []
  # The rest are flags of `firn serve`. Empty means its default.
  # Existing counters of which a pod takes a block at its start (--counters).
  warm: []
  # How long an outage the numbers in hand should outlast (--counter-reserve).
  reserve: ""
  blockSize: ""
  maxBlockSize: ""
  # skip, stop or ignore.
  onBreak: ""

tls:
  # A kubernetes.io/tls Secret, for every port. Empty means that the chart makes
  # a certificate and an authority, both for ten years, and keeps them across upgrades.
  secretName: ""
  # More DNS names or IP addresses for the certificate that the chart makes.
  extraNames: []
  # With true there is no TLS. It is for a service mesh that encrypts the traffic.
  allowPlaintext: false
  # Require client certificates, signed by that Secret's ca.crt.
  verifyClients: false

# With neither Secret, and no tls.verifyClients, the chart makes one token and
# keeps it across upgrades.
auth:
  # A Secret that holds bearer tokens, one a line.
  tokenSecret: {name: "", key: tokens}
  # A Secret that holds the file that `firn callers add` writes.
  callersSecret: {name: "", key: callers.yaml}
  # With true, callers need no credentials. It is for a service mesh that decides who may connect.
  allowAnonymous: false
  # Serve /metrics without a token or a client certificate.
  openMetrics: false

publicIDs:
  # A Secret that holds keys from `firn public keygen`.
  keySecret: {name: "", key: keys}

# A stopping pod goes unready, keeps answering for delaySeconds while traffic
# moves away, and then gives calls in flight up to timeoutSeconds.
drain:
  delaySeconds: 5
  timeoutSeconds: 10

log:
  format: json
  level: info

service:
  # LoadBalancer or NodePort reaches callers outside the cluster. Put the name
  # that they use in tls.extraNames.
  type: ClusterIP
  loadBalancerSourceRanges: []
  httpPort: 8470
  grpcPort: 8471
  # A port, such as 6379, turns on the Redis protocol.
  respPort: 0
  # Set the first above your load balancer's idle timeout. Empty means the flag's default.
  idleTimeout: ""
  maxConnectionAge: ""
  annotations: {}

serviceAccount:
  # With create: false, name an account that exists.
  create: true
  name: ""
  annotations: {}
rbac:
  # Grant the account its Leases, when the url of the store or the witness is Kubernetes.
  create: true
flowSchema:
  # Give renewals of Leases the priority of leader elections in a busy API
  # server. Installing it takes cluster-wide rights.
  create: false

# No CPU limit: throttling delays renewals along with requests.
# Go's own memory limit is set to four fifths of the limit here.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}

# Further FIRN_* variables, as in a container's env.
extraEnv: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the pods over nodes and zones where it can.
topologySpreadConstraints: []
# OpenShift assigns these itself; set them to null there.
runAsUser: 65532
runAsGroup: 65532
