# Expect: warn
# A replace resets the replicas of a workload that an autoscaler scales.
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
      containers:
      - name: main
        image: zoo/otter:1.0
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: otter
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: otter}
  minReplicas: 3
  maxReplicas: 5
---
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
