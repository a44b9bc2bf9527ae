{{- $isSet := eq .Values.kind "StatefulSet" }}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: vault
spec:
  {{- with .Values.workload }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector:
    matchLabels: { {{ .Values.label }} }
  template:
    metadata:
      labels: { {{ .Values.label }} }
      annotations:
        rollguard.dev/readiness: "off"
    spec:
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      containers:
        - name: main
          image: {{ .Values.image }}
          # Each pod signs its volume, so the file shows whether a later pod found the same data.
          command: [sh, -c, 'trap exit TERM; echo $UID >>/data/pods; sleep 999999 & wait']
          env:
            - {name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
  {{- if $isSet }}
          volumeMounts:
            {{- range $name, $size := .Values.claims }}
            - {name: {{ $name }}, mountPath: /{{ $name }}}
            {{- end }}
  volumeClaimTemplates:
    {{- range $name, $size := .Values.claims }}
    - metadata:
        name: {{ $name }}
        labels:
          origin: {{ $.Values.claimLabel }}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ $.Values.class }}
        resources:
          requests:
            storage: {{ $size }}
    {{- end }}
  {{- end }}
