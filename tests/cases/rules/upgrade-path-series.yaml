# Expect: deny
# A new major version leaves the series.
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
  versions:
    stayWithin: Major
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
        image: zoo/shop:11.7.0-r9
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
        image: zoo/shop:12.0.0-r1
