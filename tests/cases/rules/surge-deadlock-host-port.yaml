# Expect: hint
# The surge pod needs the old pod's host port.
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
        ports: [{containerPort: 53, hostPort: 53, protocol: UDP}]
