# Expect: warn
# An annotation in the wrong place, and an unknown rule to skip.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter
  annotations:
    rollguard.dev/readiness: tcp:80
    rollguard.dev/skip: selecter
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
