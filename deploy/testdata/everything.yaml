image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
imagePullSecrets: [{name: registry}]
autoscaling: {enabled: true, scaleIn: unlessCoasting}
generator:
  namespace: payments
  layout: time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z
  ttl: 1m
  lanes: 1
  maxLanes: 1
  workerRange: 0
  onOutage: coast
  maxCoast: 2h
  onClockBack: borrow
  nodeNameFrom: spec.nodeName
counters: {create: [orders, "receipts:* --strict"], warm: [orders], reserve: 10m, blockSize: 100, maxBlockSize: 1000000, onBreak: stop}
tls: {secretName: server, verifyClients: true}
auth:
  tokenSecret: {name: callers, key: list}
  openMetrics: true
publicIDs:
  keySecret: {name: public}
drain: {delaySeconds: 0, timeoutSeconds: 20}
log: {format: text, level: warn}
service:
  type: LoadBalancer
  loadBalancerSourceRanges: [192.0.2.0/24]
  httpPort: 443
  respPort: 6380
  idleTimeout: 11m
  maxConnectionAge: "off"
  annotations: {team: payments}
serviceAccount:
  name: ids
  annotations: {team: payments}
extraEnv: [{name: FIRN_MAX_COUNT, value: "500"}]
podAnnotations: {prometheus.io/scrape: "true"}
podLabels: {team: payments}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {team: payments}}
topologySpreadConstraints:
  - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {team: payments}}}
runAsUser: 1000000000
runAsGroup: null
