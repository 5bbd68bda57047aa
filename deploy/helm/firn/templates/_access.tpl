{{/* The name of the Secret with the certificate, or nothing without TLS. */}}
{{- define "firn.tlsSecret" -}}
{{- $tls := .Values.tls -}}
{{- if and $tls.allowPlaintext $tls.secretName -}}
  {{- fail "tls.allowPlaintext turns TLS off; leave out tls.secretName" -}}
{{- end -}}
{{- if and $tls.extraNames (or $tls.allowPlaintext $tls.secretName) -}}
  {{- fail "tls.extraNames is only for a certificate that the chart makes" -}}
{{- end -}}
{{- if not $tls.allowPlaintext -}}
  {{- $tls.secretName | default (printf "%s-tls" (include "firn.name" .)) -}}
{{- end -}}
{{- end -}}

{{- define "firn.scheme" -}}
{{ empty (include "firn.tlsSecret" .) | ternary "http" "https" }}
{{- end -}}

{{/* The name of the Secret for which the chart makes a token, or nothing if callers need none. */}}
{{- define "firn.madeTokenSecret" -}}
{{- $auth := .Values.auth -}}
{{- $given := or $auth.tokenSecret.name $auth.callersSecret.name .Values.tls.verifyClients -}}
{{- if and $given $auth.allowAnonymous -}}
  {{- fail "auth.allowAnonymous asks for no credentials; leave out the other Secrets and tls.verifyClients" -}}
{{- end -}}
{{- if not (or $given $auth.allowAnonymous) -}}
  {{- include "firn.name" . }}-token
{{- end -}}
{{- end -}}

{{/* A JSON array of the names by which callers reach the pods. */}}
{{- define "firn.hostNames" -}}
{{- $names := list "localhost" "127.0.0.1" -}}
{{- range $suffix := list "" "-headless" "-all" -}}
  {{- $service := print (include "firn.name" $) $suffix -}}
  {{- $host := printf "%s.%s" $service $.Release.Namespace -}}
  {{- $names = concat $names (list $service $host (print $host ".svc") (print $host ".svc.cluster.local")) -}}
{{- end -}}
{{- concat $names (.Values.tls.extraNames | default list) | toJson -}}
{{- end -}}
