# The next chart version: no clusterIP, and a new label in the claim template.
apiVersion: v1
kind: Service
metadata:
  name: search
spec:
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
          image: registry.example/elasticsearch:8.17.4
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          helm.sh/chart: search-1.1.0
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 30Gi}
