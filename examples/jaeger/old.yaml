# Each minor version has its own migration, which runs before the components move.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: jaeger
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: jaeger}
  stages:
    - components: [schema]
      required: true
    - components: [query]
    - components: [collector]
  versions:
    maxStep: Minor
---
apiVersion: batch/v1
kind: Job
metadata:
  name: jaeger-schema-1-60-0
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: jaeger
        app.kubernetes.io/instance: jaeger
        app.kubernetes.io/component: schema
    spec:
      restartPolicy: OnFailure
      containers:
        - name: schema
          image: registry.example/jaeger-schema:1.60.0
---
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
          image: registry.example/jaeger-query:1.60.0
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
          image: registry.example/jaeger-collector:1.60.0
          readinessProbe:
            tcpSocket: {port: 14269}
