# Members that stall without a node, and between them give a status every field. VERSION is set by the test.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 0
  selector:
    matchLabels: &labels {app.kubernetes.io/name: shop, app.kubernetes.io/component: cache}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: "registry.example/shop:VERSION"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 2
  serviceName: store
  podManagementPolicy: Parallel
  updateStrategy: {rollingUpdate: {partition: 1}}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: shop, app.kubernetes.io/component: store}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: "registry.example/shop:VERSION"}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: index
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/name: shop, app.kubernetes.io/component: index}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: "registry.example/shop:VERSION"}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/name: shop, app.kubernetes.io/component: gateway}
  template:
    metadata: {labels: *labels}
    spec:
      containers: [{name: main, image: "registry.example/shop:VERSION"}]
