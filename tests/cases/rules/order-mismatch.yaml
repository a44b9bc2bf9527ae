# Expect: warn
# A stage lists `database`, and the workload's label says `db`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-db
spec:
  selector:
    matchLabels: {app: shop, component: db}
  template:
    metadata:
      labels: {app: shop, component: db}
    spec:
      containers:
      - {name: main, image: "zoo/shop:1.0"}
---
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  componentLabel: component
  stages:
  - components: [database]
