# An upgrade with every operation, verdict and outcome, so that its report has every field.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: index
spec:
  selector: {matchLabels: {app.kubernetes.io/component: index}}
  template:
    metadata:
      labels: {app: shop, app.kubernetes.io/component: index}
    spec:
      containers: [{name: main, image: "registry.example/shop:2.0.0"}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector: {matchLabels: {app.kubernetes.io/component: gateway}}
  template:
    metadata:
      labels: {app: shop, app.kubernetes.io/component: gateway}
    spec:
      containers: [{name: main, image: "registry.example/shop:2.0.0"}]
---
apiVersion: v1
kind: Service
metadata: {name: denied}
spec:
  ports: [{port: 80}]
  clusterIP: 10.96.0.8
---
apiVersion: v1
kind: Service
metadata: {name: repaired}
spec:
  ports: [{port: 80}]
  type: LoadBalancer
---
apiVersion: v1
kind: Service
metadata: {name: warned}
spec:
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: created}
spec:
  ports: [{port: 80}]
