apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Release.Name }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: system-node-critical
      # It starts on a node that has no pod network, and so is not Ready.
      hostNetwork: true
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: {{ .Values.images.agent }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
