apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
spec:
  {{- if .Values.autoscaling.enabled }}
  # With minAvailable, drains during an outage could take all that the autoscaler has added.
  maxUnavailable: {{ .Values.warmPool.spares }}
  {{- else }}
  minAvailable: {{ .Values.warmPool.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "firn.selector" . | nindent 6 }}
