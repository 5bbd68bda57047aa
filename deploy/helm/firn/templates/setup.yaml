{{- /*
Only an install creates the namespace. If an upgrade did, a mistyped name or an
emptied store would start a second ID space. It is no hook, because some tools
run an install's hooks again at every sync.
*/}}
{{- if and .Release.IsInstall (.Values.setup).enabled }}
{{- $secrets := include "firn.storeSecrets" . | fromYaml }}
{{- $steps := list (list "namespace" "create" (.Values.generator.namespace | default "default")) }}
{{- $hasWitness := or (include "firn.url" (list . "witness")) .Values.witness.urlSecret.name }}
{{- range .Values.counters.create }}
  {{- if not (or $hasWitness (contains "--trust-store" .)) }}
    {{- fail (printf "counter %q could repeat after a restore that goes unnoticed; set witness.url, or add --trust-store to it" .) }}
  {{- end }}
  {{- $steps = append $steps (concat (list "counter" "create") (regexSplit "\\s+" (trim .) -1)) }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "firn.name" . }}-setup
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "firn.labels" . | nindent 4 }}
spec:
  template:
    metadata:
      labels:
        {{- /* With the servers' name, their Services would select this pod. */}}
        {{- $labels := mergeOverwrite (dict) .Values.podLabels (include "firn.labels" . | fromYaml) }}
        {{- set $labels "app.kubernetes.io/name" "firn-setup" | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: OnFailure
      {{- include "firn.podSettings" . | nindent 6 }}
      {{- with $secrets }}
      {{- include "firn.volumes" . | nindent 6 }}
      {{- end }}
      {{- /* Init containers run one after another, and the image has no shell to do that. */}}
      {{- range $i, $args := $steps }}
      {{- if eq (add1 $i) (len $steps) }}
      containers:
      {{- else if eq $i 0 }}
      initContainers:
      {{- end }}
        - name: {{ first $args }}-{{ $i }}
          args: {{ toJson $args }}
          env:
            {{- include "firn.storeEnv" $ | trim | nindent 12 }}
          {{- include "firn.containerSettings" (list $ $secrets) | nindent 10 }}
      {{- end }}
{{- end }}
