apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.service }}
spec:
  {{- if .Values.headless }}
  clusterIP: None
  {{- end }}
  ports:
    - port: 80
---
apiVersion: v1
kind: Secret
metadata:
  name: token
type: {{ .Values.secretType }}
stringData:
  token: never-printed
{{- if and .Release.IsUpgrade (lookup "v1" "Secret" .Release.Namespace "token") }}
---
apiVersion: v1
kind: Service
metadata:
  name: looked-up
spec:
  ports:
    - port: 80
{{- end }}
{{- range list "pre-install" "pre-upgrade" "test" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ . }}
  annotations:
    helm.sh/hook: {{ . }}
spec:
  ports:
    - port: 80
{{- end }}
