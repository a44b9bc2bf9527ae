# Expect: warn
# Readiness needs a quorum, and pods start one at a time.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: otter
spec:
  replicas: 3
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
          exec: {command: [sh, -c, "curl -f localhost:9200/_cluster/health?wait_for_status=green"]}
