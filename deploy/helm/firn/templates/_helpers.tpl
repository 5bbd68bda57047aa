{{/* A valid name for a Service, with room for the suffix -headless. A release's name may start with a digit, or hold dots. */}}
{{- define "firn.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if regexMatch "^[0-9]" $name -}}
  {{- $name = printf "firn-%s" $name -}}
{{- else if not (contains "firn" $name) -}}
  {{- $name = printf "%s-firn" $name -}}
{{- end -}}
{{- $name | trunc 54 | trimAll "-" -}}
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

{{/* The Secrets to mount, by their directory under /etc/firn. */}}
{{- define "firn.secrets" -}}
{{- $files := dict
  "auth/tokens" .Values.auth.tokenSecret
  "callers/callers.yaml" .Values.auth.callersSecret
  "public/keys" (.Values.publicIDs).keySecret
-}}
{{- range $role, $store := pick .Values "store" "witness" }}
{{- $_ := set $files (printf "%s-password/password" $role) ($store).passwordSecret }}
{{- with ($store).filesSecret }}
{{ $role }}: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
{{- with .Values.tls.secretName }}
tls: {secretName: {{ quote . }}}
{{- end }}
{{- range $path, $secret := $files }}{{ if ($secret).name }}
{{ dir $path }}: {secretName: {{ quote $secret.name }}, items: [{key: {{ $secret.key | default (base $path) | quote }}, path: {{ base $path }}}]}
{{- end }}{{ end }}
{{- end -}}
