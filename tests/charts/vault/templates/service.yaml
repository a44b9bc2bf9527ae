apiVersion: v1
kind: Service
metadata:
  name: vault
spec:
  selector: { {{ .Values.label }} }
  ports:
    - {name: ssh, port: 22}
  {{- with .Values.service }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
