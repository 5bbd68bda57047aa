# Gives Firn's requests the priority of leader elections. Otherwise they share
# workload-low with every other service account, and a busy API server can delay
# renewals until IDs stop. Replace "ids", twice, with your namespace.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: firn
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 1000 # the built-in service-accounts has 9000
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: firn
            namespace: ids
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update] # a list is costly, and renewals need none
          namespaces: [ids]
