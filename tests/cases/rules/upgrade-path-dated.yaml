# Expect: deny
# A dated tag goes back.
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
    downgrade: Deny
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
        image: zoo/shop:BUILD.2024-03-01T01-00-00Z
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
        image: zoo/shop:BUILD.2024-02-28T23-10-00Z
