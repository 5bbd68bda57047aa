{{- if .Values.flowSchema.create }}
{{- $namespaces := include "firn.leaseNamespaces" . | fromJsonArray }}
{{- if not $namespaces }}
{{- fail "flowSchema.create needs a store.url or a witness.url that keeps Leases in this cluster" }}
{{- end }}
apiVersion: flowcontrol.apiserver.k8s.io/{{ semverCompare ">=1.29.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta3" }}
kind: FlowSchema
metadata:
  name: {{ include "firn.name" . }}.{{ .Release.Namespace }}
  labels:
    {{- include "firn.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 1000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ include "firn.serviceAccount" . | quote }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: {{ toJson $namespaces }}
{{- end }}
