{{/* A container's env, without empty values and those that extraEnv sets. It takes (list $ DICTIONARY). */}}
{{- define "firn.variables" -}}
{{- $env := last . }}
{{- range (first .).Values.extraEnv }}{{ $_ := unset $env .name }}{{ end }}
{{- range $name, $value := $env }}
{{- /* Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- if kindIs "float64" $value }}{{ $value = int64 $value }}{{ end }}
{{- /* As text, so that the worker range 0 does not count as unset. */}}
{{- if and (not (kindIs "invalid" $value)) (toString $value) }}
- name: {{ $name }}
  value: {{ toString $value | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The variables that lead any command to the namespace. */}}
{{- define "firn.storeEnv" -}}
{{- $env := dict
  "FIRN_STORE" (include "firn.url" (list . "store"))
  "FIRN_WITNESS" (include "firn.url" (list . "witness"))
  "FIRN_NAMESPACE" .Values.generator.namespace
  "FIRN_LAYOUT" .Values.generator.layout
-}}
{{- if and $env.FIRN_WITNESS (eq $env.FIRN_WITNESS $env.FIRN_STORE) -}}
  {{- fail "the store and the witness are the same; set store.url or witness.url to another store" -}}
{{- end -}}
{{- include "firn.variables" (list . $env) }}
{{- range $role, $store := pick .Values "store" "witness" }}
{{- with $store.urlSecret }}{{ if .name }}
- name: FIRN_{{ upper $role }}
  valueFrom:
    secretKeyRef: {name: {{ quote .name }}, key: {{ .key | default "url" | quote }}}
{{- end }}{{ end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "firn.serverEnv" -}}
{{- $generator := .Values.generator -}}
{{- $counters := .Values.counters -}}
{{- $env := dict
  "FIRN_TTL" $generator.ttl
  "FIRN_LANES" $generator.lanes
  "FIRN_MAX_LANES" $generator.maxLanes
  "FIRN_WORKER_RANGE" $generator.workerRange
  "FIRN_ON_OUTAGE" $generator.onOutage
  "FIRN_MAX_COAST" $generator.maxCoast
  "FIRN_ON_CLOCK_BACK" $generator.onClockBack
  "FIRN_COUNTERS" (join "," $counters.warm)
  "FIRN_COUNTER_RESERVE" $counters.reserve
  "FIRN_BLOCK_SIZE" $counters.blockSize
  "FIRN_MAX_BLOCK_SIZE" $counters.maxBlockSize
  "FIRN_ON_BREAK" $counters.onBreak
  "FIRN_HTTP" ":8470"
  "FIRN_GRPC" ":8471"
  "FIRN_IDLE_TIMEOUT" .Values.service.idleTimeout
  "FIRN_MAX_CONNECTION_AGE" .Values.service.maxConnectionAge
  "FIRN_DRAIN_DELAY" (printf "%ds" (int .Values.drain.delaySeconds))
  "FIRN_DRAIN_TIMEOUT" (printf "%ds" (int .Values.drain.timeoutSeconds))
  "FIRN_LOG_FORMAT" .Values.log.format
  "FIRN_LOG_LEVEL" .Values.log.level
  "GOMEMLIMIT" (include "firn.goMemoryLimit" .)
-}}
{{- if and $generator.maxCoast (ne (toString $generator.onOutage) "coast") -}}
  {{- fail "generator.maxCoast needs generator.onOutage: coast" -}}
{{- end -}}
{{- if .Values.service.respPort -}}
  {{- $_ := set $env "FIRN_RESP" ":6379" -}}
{{- end -}}
{{- if include "firn.tlsSecret" . -}}
  {{- $_ := set $env "FIRN_TLS_CERT" "/etc/firn/tls/tls.crt" -}}
  {{- $_ = set $env "FIRN_TLS_KEY" "/etc/firn/tls/tls.key" -}}
{{- else -}}
  {{- $_ := set $env "FIRN_ALLOW_PLAINTEXT_TOKENS" "true" -}}
{{- end -}}
{{- if .Values.tls.verifyClients -}}
  {{- $_ := required "tls.verifyClients needs tls.secretName" .Values.tls.secretName -}}
  {{- $_ = set $env "FIRN_TLS_CLIENT_CA" "/etc/firn/tls/ca.crt" -}}
{{- end -}}
{{- if .Values.auth.allowAnonymous -}}
  {{- $_ := set $env "FIRN_ALLOW_ANONYMOUS" "true" -}}
{{- end -}}
{{- if or .Values.auth.tokenSecret.name (include "firn.madeTokenSecret" .) -}}
  {{- $_ := set $env "FIRN_TOKEN_FILE" "/etc/firn/auth/tokens" -}}
{{- end -}}
{{- if .Values.auth.callersSecret.name -}}
  {{- $_ := set $env "FIRN_CALLERS" "/etc/firn/callers/callers.yaml" -}}
{{- end -}}
{{- if .Values.publicIDs.keySecret.name -}}
  {{- $_ := set $env "FIRN_PUBLIC_ID_KEYS" "/etc/firn/public/keys" -}}
{{- end -}}
{{- if .Values.auth.openMetrics -}}
  {{- $_ := set $env "FIRN_OPEN_METRICS" "true" -}}
{{- end -}}
- name: FIRN_NODE
  valueFrom:
    fieldRef: {fieldPath: {{ $generator.nodeNameFrom }}}
{{- include "firn.variables" (list . $env) }}
{{- include "firn.storeEnv" . }}
{{- end -}}
