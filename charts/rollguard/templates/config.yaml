apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "rollguard.policy" . | nindent 4 }}
  {{- with .Values.certificates.clientCA }}
  client-ca.crt: |
    {{- trim . | nindent 4 }}
  {{- end }}
