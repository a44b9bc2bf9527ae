apiVersion: v1
kind: Service
metadata:
  name: ledger
  labels:
    revision: {{ .Values.revision }}
spec:
  type: NodePort
  selector:
    app: ledger
  ports:
    - {name: http, port: 9200}
    - {name: peers, port: 9300}
