{{- /* Templates, not crds/, because Helm never upgrades that folder. Kept, because deleting a CRD deletes every order. */}}
{{- if .Values.installCRDs }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- with fromYaml . }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $labels := include "rollguard.releaseLabels" $ | fromYaml }}
{{- $_ := merge .metadata (dict "annotations" $keep "labels" $labels) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
