# The upgrade of the data nodes stopped at partition 2, with three of five pods done.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: logs}
  stages:
    - components: [data]
    - components: [master]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: logs-data
spec:
  replicas: 5
  serviceName: logs
  updateStrategy:
    rollingUpdate:
      partition: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: logs
      app.kubernetes.io/instance: logs
      app.kubernetes.io/component: data
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: elasticsearch
          image: registry.example/elasticsearch:8.17.4
status:
  replicas: 5
  readyReplicas: 5
  currentReplicas: 2
  updatedReplicas: 3
  currentRevision: logs-data-old
  updateRevision: logs-data-new
---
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
          image: registry.example/elasticsearch:8.17.3
