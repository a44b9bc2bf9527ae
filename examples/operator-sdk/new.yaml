# The new pod would wait for the lock, and the old pod for the new one.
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
          image: registry.example/otter-operator:0.2.0
          readinessProbe:
            exec:
              command: [stat, /tmp/operator-sdk-ready]
