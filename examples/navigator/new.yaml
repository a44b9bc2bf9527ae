# The masters are next, as if the data nodes had finished.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: logs-master
spec:
  replicas: 3
  serviceName: logs
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: logs
      app.kubernetes.io/instance: logs
      app.kubernetes.io/component: master
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: elasticsearch
          image: registry.example/elasticsearch:8.17.4
