{{- define "rollguard.monitoringMetadata" -}}
namespace: {{ quote .Release.Namespace }}
name: {{ include "rollguard.name" . }}
labels:
  {{- merge (include "rollguard.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rollguard.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rollguard.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rollguard.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: {{ include "rollguard.name" . }}-dashboard
  labels:
    {{- include "rollguard.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  rollguard.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
