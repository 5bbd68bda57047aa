{{- define "firn.env" -}}
{{- $generator := .Values.generator -}}
{{- $env := dict
  "FIRN_STORE" (include "firn.storeURL" .)
  "FIRN_NAMESPACE" $generator.namespace
  "FIRN_LAYOUT" $generator.layout
  "FIRN_TTL" $generator.ttl
  "FIRN_LANES" $generator.lanes
  "FIRN_WORKER_RANGE" $generator.workerRange
  "FIRN_ON_CLOCK_BACK" $generator.onClockBack
  "FIRN_HTTP" ":8470"
  "FIRN_GRPC" ":8471"
  "FIRN_DRAIN_DELAY" (printf "%ds" (int .Values.drain.delaySeconds))
  "FIRN_DRAIN_TIMEOUT" (printf "%ds" (int .Values.drain.timeoutSeconds))
  "FIRN_LOG_FORMAT" .Values.log.format
  "FIRN_LOG_LEVEL" .Values.log.level
-}}
{{- if .Values.tls.secretName -}}
  {{- $_ := set $env "FIRN_TLS_CERT" "/etc/firn/tls/tls.crt" -}}
  {{- $_ = set $env "FIRN_TLS_KEY" "/etc/firn/tls/tls.key" -}}
{{- end -}}
{{- if .Values.tls.verifyClients -}}
  {{- $_ := required "tls.verifyClients needs tls.secretName" .Values.tls.secretName -}}
  {{- $_ = set $env "FIRN_TLS_CLIENT_CA" "/etc/firn/tls/ca.crt" -}}
{{- end -}}
{{- if .Values.auth.tokenSecret.name -}}
  {{- $_ := set $env "FIRN_TOKEN_FILE" "/etc/firn/auth/tokens" -}}
{{- end -}}
{{- if .Values.auth.openMetrics -}}
  {{- $_ := set $env "FIRN_OPEN_METRICS" "true" -}}
{{- end -}}
- name: FIRN_NODE
  valueFrom:
    fieldRef: {fieldPath: {{ $generator.nodeNameFrom }}}
{{- with .Values.store.urlSecret }}{{ if .name }}
- name: FIRN_STORE
  valueFrom:
    secretKeyRef: {name: {{ quote .name }}, key: {{ quote .key }}}
{{- end }}{{ end }}
{{- range $name, $value := $env }}
{{- /* As text, so that the worker range 0 does not count as unset. */}}
{{- if and (not (kindIs "invalid" $value)) (toString $value) }}
- name: {{ $name }}
  value: {{ toString $value | quote }}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}
