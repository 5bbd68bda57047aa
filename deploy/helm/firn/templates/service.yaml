apiVersion: v1
kind: Service
metadata:
  {{- include "firn.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "firn.selector" . | nindent 4 }}
  ports:
    - {name: {{ empty .Values.tls.secretName | ternary "http" "https" }}, port: {{ .Values.service.httpPort }}, targetPort: http}
    - {name: grpc, port: {{ .Values.service.grpcPort }}, targetPort: grpc}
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
