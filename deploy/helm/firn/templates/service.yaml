{{- $ports := list
  (dict "name" (include "firn.scheme" .) "port" .Values.service.httpPort "target" "http")
  (dict "name" "grpc" "port" .Values.service.grpcPort "target" "grpc")
}}
{{- with .Values.service.respPort }}{{ $ports = append $ports (dict "name" "resp" "port" . "target" "resp") }}{{ end }}
{{- $type := .Values.service.type | default "ClusterIP" }}
{{- if and (ne $type "ClusterIP") (or .Values.auth.allowAnonymous .Values.tls.allowPlaintext) }}
{{- fail "no mesh protects a Service outside the cluster; leave out auth.allowAnonymous and tls.allowPlaintext" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $type }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "firn.selector" . | nindent 4 }}
  ports:
    {{- range $ports }}
    - {name: {{ .name }}, port: {{ .port }}, targetPort: {{ .target }}}
    {{- end }}
---
# This name resolves to every ready pod, so that a gRPC client can spread its
# calls and fail over. Through the cluster IP it would stay with one pod.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "firn.name" . }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "firn.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "firn.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 8471, targetPort: grpc}
---
# An unready pod still has UUIDs, ULIDs and its counters' blocks. The ports have
# names of their own, so that a monitor of the first Service scrapes no pod twice.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "firn.name" . }}-all
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "firn.labels" . | nindent 4 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "firn.selector" . | nindent 4 }}
  ports:
    {{- range $ports }}
    - {name: {{ .name }}-all, port: {{ .port }}, targetPort: {{ .target }}}
    {{- end }}
