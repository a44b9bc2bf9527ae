# Expect: deny
# The readiness annotation names a protocol that no probe has.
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
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
