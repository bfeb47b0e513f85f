apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.broker.example.com
  creationTimestamp: null
  labels:
    app.kubernetes.io/version: 1.0.0
spec:
  group: broker.example.com
  scope: Namespaced
  names:
    kind: Queue
    plural: queues
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                retentionHours:
                  type: integer
                partitions:
                  type: integer
                durable:
                  type: boolean
                  default: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: []
  storedVersions: []
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topics.broker.example.com
  creationTimestamp: null
  labels:
    app.kubernetes.io/version: 1.0.0
spec:
  group: broker.example.com
  scope: Namespaced
  names:
    kind: Topic
    plural: topics
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        caBundle: Cg==
        service:
          namespace: broker-system
          name: broker-webhook
          path: /convert
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
    - name: v1beta1
      served: true
      storage: false
      schema: *schema
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
