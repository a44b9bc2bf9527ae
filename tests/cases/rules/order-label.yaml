# Expect: allow
# A new member is labelled.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels: {part-of: shop}
  componentLabel: component
  stages:
  - components: [web]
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
