# Expect: hint
# A declared port is not evidence.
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
        ports: [{containerPort: 8080}]
