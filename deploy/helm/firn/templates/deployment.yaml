{{- $secrets := include "firn.serverSecrets" . | fromYaml }}
{{- $scheme := include "firn.scheme" . | upper }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "firn.replicas" . }}
  # A pod goes only when its successor has claimed a worker, so a rollout
  # stalls, rather than empties the pool, while the store is down.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "firn.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- mergeOverwrite (dict) .Values.podLabels (include "firn.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "firn.podSettings" . | nindent 6 }}
      # The last 15 s are for releasing the workers.
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 15 }}
      containers:
        - name: firn
          {{- include "firn.containerSettings" (list . $secrets) | nindent 10 }}
          args: [serve]
          env:
            {{- include "firn.serverEnv" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8470}
            - {name: grpc, containerPort: 8471}
            {{- if .Values.service.respPort }}
            - {name: resp, containerPort: 6379}
            {{- end }}
          # Only readiness depends on the store and the clock. A fenced pod
          # resumes by itself, and a restart would cost a coasting one its reserve.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
      {{- with $secrets }}
      {{- include "firn.volumes" . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "firn.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
