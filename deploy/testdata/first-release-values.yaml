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

# Flags of `firn serve`. Empty means its default.
generator:
  namespace: ""
  layout: ""
  ttl: ""
  lanes: ""
  workerRange: ""
  onClockBack: ""
  # The field that names the node in worker records: the pod (metadata.name)
  # or the machine that it runs on (spec.nodeName).
  nodeNameFrom: metadata.name

tls:
  # A kubernetes.io/tls Secret. It turns on TLS for HTTP and gRPC.
  secretName: ""
  # Require client certificates, signed by that Secret's ca.crt.
  verifyClients: false

auth:
  # A Secret that holds bearer tokens, one a line.
  tokenSecret: {name: "", key: tokens}
  # Serve /metrics without a token or a client certificate.
  openMetrics: false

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
  annotations: {}

serviceAccount:
  # With create: false, name an account that exists.
  create: true
  name: ""
  annotations: {}
rbac:
  # Grant the account its Leases, when the store is Kubernetes.
  create: true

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
