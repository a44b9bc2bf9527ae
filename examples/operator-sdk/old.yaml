# The operator writes its readiness file once it leads, and leads for life.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: otter-operator
spec:
  selector:
    matchLabels: {name: otter-operator}
  template:
    metadata:
      labels: {name: otter-operator}
    spec:
      containers:
        - name: operator
          image: registry.example/otter-operator:0.1.0
          readinessProbe:
            exec:
              command: [stat, /tmp/operator-sdk-ready]
