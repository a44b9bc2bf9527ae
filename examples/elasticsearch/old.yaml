# The release as it runs. The API server gave the Service its address.
apiVersion: v1
kind: Service
metadata:
  name: search
spec:
  clusterIP: 10.96.0.92
  selector: {app: search}
  ports:
    - {name: http, port: 9200}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: search
spec:
  replicas: 3
  serviceName: search
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - name: elasticsearch
          image: registry.example/elasticsearch:8.17.3
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          helm.sh/chart: search-1.0.0
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 30Gi}
