# One upgrade changes all five at once. The order holds each until its turn.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: milvus
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: milvus}
  componentLabel: component
  whenEarly: Hold
  stages:
    - components: [mixcoord]
    - components: [streamingnode]
    - components: [querynode]
    - components: [datanode]
    - components: [proxy]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: milvus-datanode
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: milvus
      app.kubernetes.io/instance: milvus
      component: datanode
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: datanode
          image: registry.example/milvus:v2.6.5
          readinessProbe:
            tcpSocket: {port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: milvus-mixcoord
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: milvus
      app.kubernetes.io/instance: milvus
      component: mixcoord
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: mixcoord
          image: registry.example/milvus:v2.6.5
          readinessProbe:
            tcpSocket: {port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: milvus-proxy
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: milvus
      app.kubernetes.io/instance: milvus
      component: proxy
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: proxy
          image: registry.example/milvus:v2.6.5
          readinessProbe:
            tcpSocket: {port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: milvus-querynode
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: milvus
      app.kubernetes.io/instance: milvus
      component: querynode
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: querynode
          image: registry.example/milvus:v2.6.5
          readinessProbe:
            tcpSocket: {port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: milvus-streamingnode
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: milvus
      app.kubernetes.io/instance: milvus
      component: streamingnode
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: streamingnode
          image: registry.example/milvus:v2.6.5
          readinessProbe:
            tcpSocket: {port: 9091}
