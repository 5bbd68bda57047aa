{{/* Short enough for the suffix of the headless Service. */}}
{{- define "firn.name" -}}
{{- contains "firn" .Release.Name | ternary .Release.Name (printf "%s-firn" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "firn.selector" -}}
app.kubernetes.io/name: firn
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "firn.labels" -}}
{{ include "firn.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "firn.metadata" -}}
name: {{ include "firn.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "firn.labels" . | nindent 2 }}
{{- end -}}

{{- define "firn.image" -}}
{{- $repository := required "set image.repository to where you pushed the image built from Firn's Dockerfile" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "firn.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "firn.name" .) }}
{{- else -}}
{{ required "set serviceAccount.name, since serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "firn.poolSize" -}}
{{ add .Values.warmPool.replicas .Values.warmPool.spares }}
{{- end -}}

{{/* The store's URL, or nothing if a Secret holds it. */}}
{{- define "firn.storeURL" -}}
{{- $store := .Values.store -}}
{{- $url := trim $store.url -}}
{{- if $store.urlSecret.name -}}
  {{- if or $url $store.passwordSecret.name -}}
    {{- fail "store.urlSecret holds the whole URL; leave out store.url and store.passwordSecret" -}}
  {{- end -}}
{{- else -}}
  {{- $url = $url | default (printf "kubernetes://%s" .Release.Namespace) -}}
  {{- if hasPrefix "local:" (lower $url) -}}
    {{- fail "store.url cannot be local: each pod would have a store of its own, and they would issue the same IDs" -}}
  {{- end -}}
  {{- if regexMatch "(?i)://[^@]*:[^@]+@|[?&]password=" $url -}}
    {{- fail "store.url holds a password, which anyone who reads the Deployment would see; use store.passwordSecret or store.urlSecret" -}}
  {{- end -}}
  {{- $url -}}
  {{- if $store.passwordSecret.name -}}
    {{- if hasPrefix "kubernetes:" (lower $url) -}}
      {{- fail "store.passwordSecret needs a store.url that takes a password" -}}
    {{- end -}}
    {{- contains "?" $url | ternary "&" "?" }}password_file=/etc/firn/store-password/password
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The namespace of the Leases, or nothing unless the pod's own account keeps them. */}}
{{- define "firn.leaseNamespace" -}}
{{- $url := include "firn.storeURL" . | lower -}}
{{- if and (hasPrefix "kubernetes://" $url) (not (contains "kubeconfig=" $url)) -}}
{{ trimPrefix "kubernetes://" $url | regexFind "^[^/?]*" }}
{{- end -}}
{{- end -}}

{{/* The Secrets to mount, by their directory under /etc/firn. */}}
{{- define "firn.secrets" -}}
{{- with .Values.store.filesSecret }}
store: {secretName: {{ quote . }}}
{{- end }}
{{- with .Values.store.passwordSecret }}{{ if .name }}
store-password: {secretName: {{ quote .name }}, items: [{key: {{ quote .key }}, path: password}]}
{{- end }}{{ end }}
{{- with .Values.tls.secretName }}
tls: {secretName: {{ quote . }}}
{{- end }}
{{- with .Values.auth.tokenSecret }}{{ if .name }}
auth: {secretName: {{ quote .name }}, items: [{key: {{ quote .key }}, path: tokens}]}
{{- end }}{{ end }}
{{- end -}}
