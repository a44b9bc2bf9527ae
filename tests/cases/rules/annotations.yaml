# Expect: deny
# Three malformed annotations.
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
        rollguard.dev/readiness: udp:53
        rollguard.dev/leader-gated: "yes"
        rollguard.dev/leader-lock: secret/otter
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
