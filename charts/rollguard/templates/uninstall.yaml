{{- /*
Runs after the delete, not before it: with the registrations gone no new hold can appear behind the release,
and a hook that cannot run leaves nothing that blocks writes.
*/}}
{{- define "rollguard.hookLabels" -}}
{{ include "rollguard.releaseLabels" . }}
app.kubernetes.io/component: uninstall
{{- end }}

{{- define "rollguard.hookMetadata" -}}
name: {{ include "rollguard.name" . }}-uninstall
labels:
  {{- include "rollguard.hookLabels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if .Values.uninstallHook }}
{{- $name := printf "%s-uninstall" (include "rollguard.name" .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "rollguard.hookMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "rollguard.hookMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, services]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "rollguard.name" . }}]
    verbs: [get]
  {{- with include "rollguard.remedyRules" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "rollguard.hookMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "rollguard.hookMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollguard.hookLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- include "rollguard.egress" . | nindent 2 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: {{ $name }}
  labels:
    {{- include "rollguard.hookLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  # Its log says which objects rely on rollguard, so it stays for a day.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- merge (include "rollguard.hookLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "rollguard.pod" . | nindent 6 }}
      initContainers:
        - name: release
          {{- /* Whoever applies the output of `helm template` runs this Job at once, beside a working rollguard. */}}
          args: [release, --all, -A, --unless-registered={{ include "rollguard.name" . }}]
          {{- include "rollguard.container" . | nindent 10 }}
      containers:
        - name: audit
          args: [audit, -A, --relying]
          {{- include "rollguard.container" . | nindent 10 }}
{{- end }}
