{{- /* An upgrade reads each Secret back from the cluster, so that callers keep working. */}}
{{- with $name := include "firn.madeTokenSecret" . }}
{{- $installed := lookup "v1" "Secret" $.Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "firn.labels" $ | nindent 4 }}
data:
  tokens: {{ dig "data" "tokens" (printf "firn_%s\n" (randAlphaNum 40) | b64enc) $installed | quote }}
{{- end }}
{{- if not .Values.tls.secretName }}
{{- with $name := include "firn.tlsSecret" . }}
{{- $installed := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $data := $installed.data | default dict }}
{{- $hostNames := include "firn.hostNames" $ | fromJsonArray }}
{{- if ne (dig "metadata" "annotations" "firn/names" "" $installed) (join "," $hostNames) }}
  {{- /* New names need a new certificate. The same authority signs it, since callers trust that one. */}}
  {{- $days := 3650 }}
  {{- $ca := dict }}
  {{- if hasKey $data "ca.key" }}
    {{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
  {{- else }}
    {{- $ca = genCA "Firn authority" $days }}
  {{- end }}
  {{- $ips := list }}
  {{- $dnsNames := list }}
  {{- range $hostNames }}
    {{- if regexMatch "^[0-9.]+$|:" . }}
      {{- $ips = append $ips . }}
    {{- else }}
      {{- $dnsNames = append $dnsNames . }}
    {{- end }}
  {{- end }}
  {{- $cert := genSignedCert (include "firn.name" $) $ips $dnsNames $days $ca }}
  {{- $data = dict
    "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key)
  }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "firn.labels" $ | nindent 4 }}
  annotations:
    firn/names: {{ join "," $hostNames | quote }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
