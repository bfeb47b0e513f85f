# All that `eksready doctor` reads in Kubernetes, for an access entry with the group eksready-doctor.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: eksready-doctor
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [services], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [aws-auth], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: eksready-doctor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: eksready-doctor}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: eksready-doctor}
