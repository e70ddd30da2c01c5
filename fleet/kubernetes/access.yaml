# Kubernetes has a role for node-problem-detector, which may set a node's conditions.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: twofold-node-check
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: twofold-node-check
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-problem-detector
subjects:
  - kind: ServiceAccount
    name: twofold-node-check
