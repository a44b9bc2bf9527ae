# Expect: repair
# The selector that is kept matches another workload's pods.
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
spec:
  selector:
    matchLabels: {app: web, role: console}
  template:
    metadata:
      labels: {app: web, role: console}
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
    matchLabels: {app: web, role: server}
  template:
    metadata:
      labels: {app: web, role: server}
    spec:
      containers:
      - {name: main, image: 'registry.example/otter:1'}
