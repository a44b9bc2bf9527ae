---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: shop, release: r, component: db}}
  template:
    metadata: {labels: {app: shop, release: r, component: db}}
    spec: {containers: [{name: m, image: "zoo/db:9"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: shop, release: r, component: api}}
  template:
    metadata: {labels: {app: shop, release: r, component: api}}
    spec: {containers: [{name: m, image: "zoo/shop:1.0"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: shop, release: r, component: web}}
  template:
    metadata: {labels: {app: shop, release: r, component: web}}
    spec: {containers: [{name: m, image: "zoo/shop:1.0"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: init}
spec:
  selector: {matchLabels: {app: shop, component: init}}
  template:
    metadata: {labels: {app: shop, component: init}}
    spec: {containers: [{name: m, image: "zoo/shop:1.0"}]}
