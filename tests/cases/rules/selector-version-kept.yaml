# Expect: repair
# The selector that is kept holds a version.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web, app.kubernetes.io/version: 1.0.0}
  template:
    metadata:
      labels: {app: web, app.kubernetes.io/version: 1.0.0}
    spec:
      containers:
      - {name: main, image: 'registry.example/otter:1'}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, app.kubernetes.io/version: 1.0.0}
    spec:
      containers:
      - {name: main, image: 'registry.example/otter:1'}
