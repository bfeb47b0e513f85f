apiVersion: v1
kind: Namespace
metadata:
  name: broker-system
  labels:
    app.kubernetes.io/version: 1.0.0
---
# The controller fills in the certificate when it starts.
apiVersion: v1
kind: Secret
metadata:
  name: broker-webhook-tls
  namespace: broker-system
  labels:
    app.kubernetes.io/version: 1.0.0
type: kubernetes.io/tls
data:
  tls.crt: ""
  tls.key: ""
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker-controller
  namespace: broker-system
  creationTimestamp: null
  labels:
    app.kubernetes.io/version: 1.0.0
spec:
  replicas: 2
  strategy: {}
  selector:
    matchLabels: &pods
      app.kubernetes.io/name: broker
  template:
    metadata:
      creationTimestamp: null
      labels: *pods
    spec:
      serviceAccountName: broker-controller
      nodeSelector: {}
      tolerations: []
      containers:
        - name: controller
          image: broker/controller:1.0.0
          args: [--leader-elect]
          env:
            - name: WATCH_NAMESPACE
              value: ""
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: webhook
              containerPort: 9443
          # The API server stores these as 100m and 1Gi.
          resources:
            requests:
              cpu: 0.1
            limits:
              memory: 1024Mi
          volumeMounts:
            - name: certificate
              mountPath: /certificate
              readOnly: true
      volumes:
        - name: certificate
          secret:
            secretName: broker-webhook-tls
status: {}
---
apiVersion: v1
kind: Service
metadata:
  name: broker-webhook
  namespace: broker-system
  labels:
    app.kubernetes.io/version: 1.0.0
spec:
  selector:
    app.kubernetes.io/name: broker
  ports:
    - port: 443
      targetPort: webhook
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: broker-controller
  namespace: broker-system
spec:
  minAvailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: broker
---
apiVersion: batch/v1
kind: Job
metadata:
  name: broker-migrate
  namespace: broker-system
spec:
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      serviceAccountName: broker-controller
      containers:
        - name: migrate
          image: broker/migrate:3
