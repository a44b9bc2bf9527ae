# Expect: warn
# A probe names a port that was renamed.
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
        ports: [{name: web, containerPort: 8080}]
        readinessProbe:
          httpGet: {port: http}
