# All that Firn needs to keep its records in a Kubernetes namespace. Run the pods
# that generate IDs under this service account, or bind the role to their own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: firn
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: firn
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: firn
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: firn
subjects:
  - kind: ServiceAccount
    name: firn
