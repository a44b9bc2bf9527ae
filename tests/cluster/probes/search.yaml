# Shaped like an Elasticsearch node group: pods that start together, and a probe that asks about the whole cluster.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: search-master
spec:
  replicas: 2
  serviceName: search-master-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: search-master}
  template:
    metadata:
      labels: {app: search-master}
    spec:
      containers:
        - name: elasticsearch
          image: registry.example/busybox:1
          ports:
            - {name: http, containerPort: 9200}
            - {name: transport, containerPort: 9300}
          env:
            - name: node.name
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: cluster.initial_master_nodes, value: "search-master-0,search-master-1"}
            - {name: discovery.seed_hosts, value: search-master-headless}
            - {name: ES_JAVA_OPTS, value: -Xmx1g}
          readinessProbe:
            exec:
              command: [sh, -c, "echo 'http://127.0.0.1:9200/_cluster/health?wait_for_status=green'"]
            periodSeconds: 2
            timeoutSeconds: 5
