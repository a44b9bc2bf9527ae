# Expect: warn
# Readiness waits for leadership, and the strategy was chosen.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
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
