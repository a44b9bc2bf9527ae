# Expect: repair
# The selector and the pods lose only Helm's bookkeeping.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web, heritage: Helm}
  template:
    metadata:
      labels: {app: web, heritage: Helm}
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
      labels: {app: web}
    spec:
      containers:
      - {name: main, image: 'registry.example/otter:1'}
