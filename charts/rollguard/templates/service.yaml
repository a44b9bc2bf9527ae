apiVersion: v1
kind: Service
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rollguard.labels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.ports.service }}
      targetPort: webhook
    - name: metrics
      port: {{ .Values.ports.admin }}
      targetPort: admin
