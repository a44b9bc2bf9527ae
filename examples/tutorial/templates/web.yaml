apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "shop.labels" (list . "web") | nindent 4 }}
spec:
  selector: {{- include "shop.labels" (list . "web") | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "shop.labels" (list . "web") | nindent 4 }}
spec:
  selector:
    # A mistake, on purpose: a selector cannot change, so podLabels do not belong in it.
    matchLabels: {{- include "shop.podLabels" (list . "web") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shop.podLabels" (list . "web") | nindent 8 }}
    spec:
      containers:
        # Another mistake, on purpose: this server has no readiness probe.
        - name: web
          image: {{ .Values.image }}:{{ .Values.tag }}
          command: [sh, -c, "trap exit TERM; echo shop > /tmp/index.html; httpd -f -p 8080 -h /tmp & wait"]
          ports: [{name: http, containerPort: 8080}]
