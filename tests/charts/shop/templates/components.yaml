{{- range .Values.components }}
{{- $version := .version | default $.Values.version }}
---
apiVersion: apps/v1
kind: {{ .kind }}
metadata:
  name: {{ $.Release.Name }}-{{ .name }}
  labels: &labels
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: {{ $.Release.Name }}
    app.kubernetes.io/component: {{ .name }}
spec:
  {{- if ne .kind "DaemonSet" }}
  replicas: {{ .replicas }}
  {{- end }}
  {{- if eq .kind "StatefulSet" }}
  serviceName: {{ .name }}
  podManagementPolicy: Parallel
  {{- end }}
  {{- with .spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      {{- with .setting }}
      annotations: {setting: {{ quote . }}}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: main
          image: {{ $.Values.repository }}:{{ $version }}
          imagePullPolicy: Never
          env:
            - {name: VERSION, value: {{ quote $version }}}
          command:
            - sh
            - -c
            - |
              note() { echo "$1 {{ .name }} $VERSION" >>/shared/journal; }
              told() { [ -e "/shared/$1-{{ .name }}-$VERSION" ]; }
              trap 'while told linger; do sleep 0.2; done; note end; exit' TERM
              note start
              if told crash; then exit 1; fi
              while told unready; do sleep 0.2; done
              note ready
              httpd -f -p 8080 &
              wait
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
            failureThreshold: 30
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - name: shared
          hostPath: {path: {{ $.Values.shared }}}
{{- end }}
