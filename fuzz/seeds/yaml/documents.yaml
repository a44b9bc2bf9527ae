apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: 0x1F90}
---
# An empty document.
--- # A comment after the marker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    literal: |
      one
      ---
    folded: >-
      two
      lines
    escaped: "caf\u00e9\t"
    tagged: !!str 1.10
spec:
  paused: no
  replicas: ~
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: 'registry.example/web:1.0.0'
...
