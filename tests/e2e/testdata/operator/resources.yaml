apiVersion: broker.example.com/v1
kind: Queue
metadata:
  name: dead-letters
  namespace: broker-system
spec:
  retentionHours: 24
---
apiVersion: broker.example.com/v1
kind: Queue
metadata:
  name: events
  namespace: default
spec:
  retentionHours: 1
  durable: false
