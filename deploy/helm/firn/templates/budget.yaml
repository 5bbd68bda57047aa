apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
spec:
  minAvailable: {{ .Values.warmPool.replicas }}
  selector:
    matchLabels:
      {{- include "firn.selector" . | nindent 6 }}
