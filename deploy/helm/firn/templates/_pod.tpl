{{/* What the servers' pods and the setup Job's pod have in common. */}}
{{- define "firn.podSettings" -}}
serviceAccountName: {{ include "firn.serviceAccount" . | quote }}
automountServiceAccountToken: {{ not (empty (include "firn.leaseNamespaces" . | fromJsonArray)) }}
# Links to a Service called firn would be FIRN_* variables too.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- with .Values.runAsUser }}
  runAsUser: {{ int64 . }}
  {{- end }}
  {{- with .Values.runAsGroup }}
  runAsGroup: {{ int64 . }}
  fsGroup: {{ int64 . }}
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What their containers have in common. It takes (list $ SECRETS). */}}
{{- define "firn.containerSettings" -}}
{{- $root := first . -}}
image: {{ include "firn.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- with $root.Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with last . }}
volumeMounts:
  {{- range $name, $_ := . }}
  - {name: {{ $name }}, mountPath: /etc/firn/{{ $name }}, readOnly: true}
  {{- end }}
{{- end }}
{{- end -}}

{{/* It takes SECRETS. */}}
{{- define "firn.volumes" -}}
volumes:
  {{- range $name, $secret := . }}
  - name: {{ $name }}
    secret:
      {{- toYaml $secret | nindent 6 }}
  {{- end }}
{{- end -}}

{{/* One key of a Secret, as a file under /etc/firn. It takes (list PATH SECRET). */}}
{{- define "firn.secretFile" -}}
{{- $path := first . -}}
{{- with last . }}{{ if .name }}
{{ dir $path }}:
  secretName: {{ quote .name }}
  items: [{key: {{ .key | default (base $path) | quote }}, path: {{ base $path }}}]
{{- end }}{{ end }}
{{- end -}}

{{/* SECRETS for reaching the stores, by their directory under /etc/firn. */}}
{{- define "firn.storeSecrets" -}}
{{- range $role, $store := pick .Values "store" "witness" }}
{{- include "firn.secretFile" (list (printf "%s-password/password" $role) $store.passwordSecret) }}
{{- with $store.filesSecret }}
{{ $role }}: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
{{- end -}}

{{/* SECRETS for a server. */}}
{{- define "firn.serverSecrets" -}}
{{- include "firn.storeSecrets" . }}
{{- with include "firn.tlsSecret" . }}
tls: {secretName: {{ quote . }}}
{{- end }}
{{- include "firn.secretFile" (list "auth/tokens" (dict "name" (include "firn.madeTokenSecret" .))) }}
{{- include "firn.secretFile" (list "auth/tokens" .Values.auth.tokenSecret) }}
{{- include "firn.secretFile" (list "callers/callers.yaml" .Values.auth.callersSecret) }}
{{- include "firn.secretFile" (list "public/keys" .Values.publicIDs.keySecret) }}
{{- end -}}
