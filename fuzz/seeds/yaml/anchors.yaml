apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: &name store
  labels: &labels
    app: *name
  annotations: &tier {tier: data}
spec:
  serviceName: *name
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels:
        <<: [*labels, *tier]
    spec:
      containers:
        - &main
          name: main
          image: registry.example/store:1.0.0
        - <<: *main
          name: sidecar
