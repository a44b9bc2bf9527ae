# What runs before new.yaml.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  whenEarly: Hold
  stages: [{components: [index]}, {components: [gateway]}]
---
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
      containers: [{name: main, image: "registry.example/shop:1.0.0"}]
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
      containers: [{name: main, image: "registry.example/shop:1.0.0"}]
---
apiVersion: v1
kind: Service
metadata: {name: denied}
spec:
  ports: [{port: 80}]
  clusterIP: 10.96.0.7
---
apiVersion: v1
kind: Service
metadata: {name: repaired}
spec:
  ports: [{port: 80}]
  type: LoadBalancer
  loadBalancerClass: example.com/edge
---
apiVersion: v1
kind: Service
metadata: {name: warned}
spec:
  ports: [{port: 80}]
  type: LoadBalancer
