# Expect: repair
# The lock is named.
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
      annotations:
        rollguard.dev/leader-lock: lease/otter
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
        readinessProbe:
          exec: {command: [stat, /tmp/operator-sdk-ready]}
        resources: {limits: {memory: 64Mi}, requests: {memory: 64Mi}}
