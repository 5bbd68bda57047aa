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

{{/*
The Deployment's replicas. To leave the field out under an autoscaler would make
Kubernetes cut the pool to one pod, so an upgrade repeats the number that it finds.
*/}}
{{- define "firn.replicas" -}}
{{- $running := 0 -}}
{{- if .Values.autoscaling.enabled -}}
  {{- $running = dig "spec" "replicas" 0 (lookup "apps/v1" "Deployment" .Release.Namespace (include "firn.name" .)) -}}
{{- end -}}
{{- $running | default (include "firn.poolSize" .) -}}
{{- end -}}

{{/* Four fifths of the container's memory limit, in bytes, or nothing if it has none. */}}
{{- define "firn.goMemoryLimit" -}}
{{- with dig "limits" "memory" "" (.Values.resources | default dict) -}}
  {{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
  {{- $sizes := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
  {{- with mulf (trimSuffix $unit (toString .)) (get $sizes $unit) 0.8 | int64 }}{{ . }}{{ end -}}
{{- end -}}
{{- end -}}
