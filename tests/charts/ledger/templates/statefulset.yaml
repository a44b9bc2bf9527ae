apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
spec:
  replicas: 0
  serviceName: ledger
  selector:
    matchLabels:
      app: ledger
  template:
    metadata:
      labels:
        app: ledger
        revision: {{ .Values.revision }}
    spec:
      containers:
        - name: main
          image: registry.example/ledger:1
  volumeClaimTemplates:
    - metadata:
        name: data
        labels:
          chart: {{ .Values.claimLabel }}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
