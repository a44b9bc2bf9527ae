apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-database
  labels: {{- include "shop.labels" (list . "database") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "shop.labels" (list . "database") | nindent 4 }}
  ports: [{name: sql, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-database
  labels: {{- include "shop.labels" (list . "database") | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-database
  selector:
    matchLabels: {{- include "shop.labels" (list . "database") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shop.podLabels" (list . "database") | nindent 8 }}
    spec:
      containers:
        - name: database
          image: {{ .Values.image }}:{{ .Values.tag }}
          # It takes a moment to start, as a database does.
          command: [sh, -c, "trap exit TERM; sleep 2; httpd -f -p 5432 -h /tmp & wait"]
          ports: [{name: sql, containerPort: 5432}]
          readinessProbe:
            tcpSocket: {port: sql}
            periodSeconds: 1
