# Expect: warn
# A version in the selector and in a claim template.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: otter
spec:
  selector:
    matchLabels: {app: otter, app.kubernetes.io/version: "1.0"}
  volumeClaimTemplates:
  - metadata:
      name: data
      labels: {helm.sh/chart: otter-1.2.0}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
  template:
    metadata:
      labels: {app: otter, app.kubernetes.io/version: "1.0"}
    spec:
      containers:
      - name: main
        image: zoo/otter:1.0
