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

# A second store, set as the first is. Empty means none, so name Leases in full:
# kubernetes://NAMESPACE. Its filesSecret is mounted at /etc/firn/witness.
witness:
  url: ""
  passwordSecret: {name: "", key: password}
  urlSecret: {name: "", key: url}
  filesSecret: ""

# Flags of `firn serve`. Empty means its default.
generator:
  namespace: ""
  # With true, pods exit unless the namespace exists, so set it after the first install.
  mustExist: false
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

# Flags of `firn serve` for counters. Empty means its default.
counters:
  # Existing counters of which a pod takes a block at its start (--counters).
  warm: []
  # How long an outage the numbers in hand should outlast (--counter-reserve).
  reserve: ""
  blockSize: ""
  maxBlockSize: ""
  # skip, stop or ignore.
  onBreak: ""

tls:
  # A kubernetes.io/tls Secret. It turns on TLS on every port.
  secretName: ""
  # Require client certificates, signed by that Secret's ca.crt.
  verifyClients: false

auth:
  # A Secret that holds bearer tokens, one a line.
  tokenSecret: {name: "", key: tokens}
  # A Secret that holds the file that `firn callers add` writes.
  callersSecret: {name: "", key: callers.yaml}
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
