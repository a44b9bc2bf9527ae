# Expect: hint
# The surge pod may not share a node with an old one.
apiVersion: apps/v1
kind: Deployment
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: otter}}
      containers:
      - name: main
        image: zoo/otter:1.0
