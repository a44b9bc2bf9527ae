# Expect: deny
# A new argument would restart web while its order is suspended.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels: {part-of: shop}
  componentLabel: component
  stages:
  - components: [db]
  - components: [web]
  trigger: Template
  suspend: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
  labels:
    part-of: shop
    component: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: main
        image: zoo/shop:1.0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    part-of: shop
    component: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: zoo/shop:1.0
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    part-of: shop
    component: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: zoo/shop:1.0
        args: [--verbose]
