# Expect: warn
# A numbered tag becomes a floating one.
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
    rollguard.dev/ordered: "true"
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: main
        image: zoo/shop:3.1.4-fpm
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
  labels:
    part-of: shop
    component: db
    rollguard.dev/ordered: "true"
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: main
        image: zoo/shop:stable-fpm
