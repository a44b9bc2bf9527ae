{{- /* The labels of one component. Takes (list $ COMPONENT). */}}
{{- define "shop.labels" -}}
app.kubernetes.io/name: shop
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- /* The same with podLabels. */}}
{{- define "shop.podLabels" -}}
{{ merge (include "shop.labels" . | fromYaml) (first .).Values.podLabels | toYaml }}
{{- end }}
