{{- if .Values.disruptionBudget -}}
apiVersion: policy/{{ if include "rollguard.since" (list . "1.21.0") }}v1{{ else }}v1beta1{{ end }}
kind: PodDisruptionBudget
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- if include "rollguard.since" (list . "1.27.0") }}
  # A broken rollguard must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels:
      {{- include "rollguard.labels" . | nindent 6 }}
{{- end }}
