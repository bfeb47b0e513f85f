apiVersion: v1
kind: ServiceAccount
metadata:
  name: broker-controller
  namespace: broker-system
  labels:
    app.kubernetes.io/version: 1.0.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: broker-controller
  labels:
    app.kubernetes.io/version: 1.0.0
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        broker.example.com/aggregate-to-controller: "true"
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: broker-queues
  labels:
    app.kubernetes.io/version: 1.0.0
    broker.example.com/aggregate-to-controller: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [broker.example.com]
    resources: [queues, queues/status, topics]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: broker-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: broker-controller
subjects:
  - kind: ServiceAccount
    name: broker-controller
    namespace: broker-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: broker-leader-election
  namespace: broker-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: broker-leader-election
  namespace: broker-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: broker-leader-election
subjects:
  - kind: ServiceAccount
    name: broker-controller
    namespace: broker-system
