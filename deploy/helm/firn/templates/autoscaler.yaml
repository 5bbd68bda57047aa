{{- if .Values.autoscaling.enabled }}
{{- $least := include "firn.poolSize" . | int }}
{{- if lt (int .Values.autoscaling.maxReplicas) $least }}
{{- fail (printf "autoscaling.maxReplicas is below the warm pool's %d pods" $least) }}
{{- end }}
{{- $scaleIn := .Values.autoscaling.scaleIn | default (eq (toString .Values.generator.onOutage) "coast" | ternary "never" "always") }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "firn.name" . }}
  minReplicas: {{ $least }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.targetCPUUtilization }}}
    {{- if eq $scaleIn "unlessCoasting" }}
    # The metric that asks for the most pods wins, and this one asks for as many as are coasting.
    - type: Pods
      pods:
        metric: {name: firn_coasting}
        target: {type: AverageValue, averageValue: "1"}
    {{- end }}
  behavior:
    scaleDown:
      {{- if eq $scaleIn "never" }}
      selectPolicy: Disabled
      {{- end }}
      stabilizationWindowSeconds: 900
      policies:
        - {type: Pods, value: 1, periodSeconds: 60}
{{- end }}
