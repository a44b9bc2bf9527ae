# Expect: repair
# Readiness waits for leadership, and the strategy is the default.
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
        readinessProbe:
          exec: {command: [stat, /tmp/operator-sdk-ready]}
