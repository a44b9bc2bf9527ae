# Expect: refused
# A Job's image changes.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    metadata:
      labels: {app: otter, helm.sh/chart: otter-1.0.0}
    spec:
      restartPolicy: Never
      containers:
      - {name: main, image: 'registry.example/otter:1'}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  template:
    metadata:
      labels: {app: otter, helm.sh/chart: otter-1.1.0}
    spec:
      restartPolicy: Never
      containers:
      - {name: main, image: 'registry.example/otter:2'}
