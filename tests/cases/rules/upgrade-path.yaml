# Expect: deny
# A waypoint is skipped.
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
    waypoints: [{before: "2.6", reach: 2.5.16}]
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
        image: zoo/shop:2.5.4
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
        image: zoo/shop:2.6.0
