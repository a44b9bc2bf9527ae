# Expect: allow
# With four replicas the default lets one old pod go first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter
spec:
  replicas: 4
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
