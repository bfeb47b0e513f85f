apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Release.Name }}-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Release.Name }}-operator
    spec:
      serviceAccountName: {{ .Release.Name }}
      hostNetwork: true
      tolerations:
        - key: node.kubernetes.io/not-ready
          operator: Exists
      containers:
        - name: operator
          image: {{ .Values.images.operator }}
          envFrom:
            - configMapRef:
                name: {{ .Release.Name }}
