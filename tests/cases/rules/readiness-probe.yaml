# Expect: repair
# A Service sends the container traffic on one port.
apiVersion: v1
kind: Service
metadata:
  name: otter
spec:
  selector: {app: otter}
  ports: [{port: 80, targetPort: web}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter
spec:
  selector:
    matchLabels: {app: otter}
  template:
    metadata:
      labels: {app: otter}
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
        ports: [{name: web, containerPort: 8080}]
