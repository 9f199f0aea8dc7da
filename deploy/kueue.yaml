# What `closeranks run --claim-kueue` needs beyond rbac.yaml: to pin a claimed pod to its node and lift its gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: closeranks-kueue
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: closeranks-kueue
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: closeranks-kueue}
subjects:
  - {kind: ServiceAccount, name: closeranks, namespace: closeranks}
