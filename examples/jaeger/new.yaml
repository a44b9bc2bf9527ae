# The query service moves with no migration, and the collector skips a version.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jaeger-query
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: jaeger
      app.kubernetes.io/instance: jaeger
      app.kubernetes.io/component: query
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: query
          image: registry.example/jaeger-query:1.61.0
          readinessProbe:
            tcpSocket: {port: 16687}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jaeger-collector
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: jaeger
      app.kubernetes.io/instance: jaeger
      app.kubernetes.io/component: collector
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: collector
          image: registry.example/jaeger-collector:1.62.0
          readinessProbe:
            tcpSocket: {port: 14269}
