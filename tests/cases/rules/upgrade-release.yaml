# Expect: allow
# A manifest carries a copy of a hold, and the pause that came with it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter
  annotations:
    rollguard.dev/held: '{"target":"2.0","from":{"containers":[]}}'
spec:
  paused: true
  selector:
    matchLabels: {app: otter}
  template:
    metadata:
      labels: {app: otter}
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
