apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: broker
  labels:
    app.kubernetes.io/version: 1.0.0
webhooks:
  - name: queues.broker.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      caBundle: Cg==
      # The sandbox's pods run nothing, so the test serves this webhook and puts in its own port.
      url: https://127.0.0.1:9443/validate
    rules:
      - apiGroups: [broker.example.com]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [queues]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: broker
  labels:
    app.kubernetes.io/version: 1.0.0
webhooks:
  - name: sidecar.broker.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      caBundle: Cg==
      service:
        namespace: broker-system
        name: broker-webhook
        path: /inject
    objectSelector:
      matchLabels:
        broker.example.com/inject: "true"
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
