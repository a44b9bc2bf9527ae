{{- with .Values.networkPolicy }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rollguard.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollguard.labels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port, $peers := dict "webhook" .webhookFrom "admin" .metricsFrom }}
    - ports: [{protocol: TCP, port: {{ get $.Values.ports $port }}}]
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- include "rollguard.egress" $ | nindent 2 }}
{{- end }}
{{- end }}
