# Expect: hint
# The surge pod may not pass its probe while the old pod has a lock in the shared folder.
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
      volumes: [{name: data, hostPath: {path: /srv/otter}}]
      containers:
      - name: main
        image: zoo/otter:1.0
        volumeMounts: [{name: data, mountPath: /data}]
        readinessProbe: {tcpSocket: {port: 8080}}
