{{/* Short enough for the suffixes that the templates add. */}}
{{- define "rollguard.name" -}}
{{- $default := ternary .Release.Name (printf "%s-rollguard" .Release.Name) (contains "rollguard" .Release.Name) -}}
{{- .Values.fullnameOverride | default $default | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "rollguard.releaseLabels" -}}
app.kubernetes.io/name: rollguard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Both the labels and the selector: none of them changes in an upgrade. */}}
{{- define "rollguard.labels" -}}
{{ include "rollguard.releaseLabels" . }}
app.kubernetes.io/component: webhook
{{- end }}

{{- define "rollguard.clusterMetadata" -}}
name: {{ include "rollguard.name" . }}
labels:
  {{- include "rollguard.labels" . | nindent 2 }}
{{- end }}

{{- define "rollguard.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "rollguard.clusterMetadata" . }}
{{- end }}

{{- define "rollguard.image" -}}
{{- with .Values.image -}}
{{- /* A values file makes a float of an all-digit tag. */ -}}
{{ .repository }}:{{ ternary .tag (int64 .tag) (kindIs "string" .tag) | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{- define "rollguard.secretName" -}}
{{- $name := include "rollguard.name" . -}}
{{- if eq .Values.certificates.source "secret" -}}
{{ required "certificates.source=secret needs certificates.secretName" .Values.certificates.secretName }}
{{- else if eq .Values.certificates.source "cert-manager" -}}
{{ $name }}-tls
{{- else -}}
{{ $name }}-keys
{{- end }}
{{- end }}

{{/* "true" if the server is at least the given version. Takes (list $ VERSION). */}}
{{- define "rollguard.since" -}}
{{- if semverCompare (printf ">=%s-0" (last .)) (first .).Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end }}

{{/* The config file. Helm reads a bare `off` as false, so false means off here. */}}
{{- define "rollguard.policy" -}}
{{- $rules := dict -}}
{{- range $rule, $setting := .Values.policy.rules -}}
  {{- $setting = ternary $setting (dict "mode" $setting) (kindIs "map" $setting) -}}
  {{- $mode := ternary (dict "mode" ($setting.mode | default "off")) dict (hasKey $setting "mode") -}}
  {{- $_ := set $rules $rule (set $mode "locked" ($setting.locked | default false)) -}}
{{- end -}}
{{- $policy := dict "mode" (.Values.policy.mode | default "off") "rules" $rules "exempt" .Values.policy.exempt -}}
{{- /* The replicas of rollguard 0.1.0 that an upgrade replaces do not know these keys. */ -}}
{{- $namespaces := dict -}}
{{- range $name, $mode := .Values.policy.namespaces }}{{ $_ := set $namespaces $name ($mode | default "off") }}{{ end -}}
{{- with $namespaces }}{{ $_ := set $policy "namespaces" . }}{{ end -}}
{{- with .Values.policy.remedies }}{{ $_ := set $policy "remedies" . }}{{ end -}}
{{- toYaml $policy -}}
{{- end }}

{{/* The ClusterRole's rules for the remedies that are on. The uninstall hook has them too, to finish a remedy. */}}
{{- define "rollguard.remedyRules" -}}
{{- $on := .Values.policy.remedies | default list }}
{{- $grows := has "grow-volumes" $on }}
{{- $recreates := has "recreate-workloads" $on }}
{{- if or $grows $recreates (has "recreate-jobs" $on) }}
- apiGroups: [rollguard.dev]
  resources: [remedyjournals]
  verbs: [get, list, create, update, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}
{{- if or $grows $recreates }}
# Re-creating a workload, and handing it the old one's dependents.
- apiGroups: [apps]
  resources: {{ ternary "[daemonsets, deployments, statefulsets]" "[statefulsets]" $recreates }}
  verbs: [watch, create, delete]
- apiGroups: [apps]
  resources: {{ ternary "[controllerrevisions, replicasets]" "[controllerrevisions]" $recreates }}
  verbs: [list, patch]
- apiGroups: [""]
  resources: [persistentvolumeclaims, pods]
  verbs: [list, patch]
{{- end }}
{{- if $grows }}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get]
{{- end }}
{{- if has "recreate-jobs" $on }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, watch, create, patch, delete]
{{- end }}
{{- if or $recreates (has "replace-stuck-pods" $on) }}
# Replacing a pod that lacks a new volume, or that is stuck.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- end }}

{{/* What the webhook's pods and the uninstall hook's have in common. */}}
{{- define "rollguard.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "rollguard.container" -}}
image: {{ include "rollguard.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/*
A review may wait two seconds for its live read, and must still be answered. A lower value is raised and not refused, so
that a release which has one can be upgraded. Ten is the API server's default.
*/}}
{{- define "rollguard.timeout" -}}
{{ max 3 (.Values.webhook.timeoutSeconds | default 10) }}
{{- end }}

{{/* rollguard calls only the API server, which some platforms give by name. OpenShift's DNS pods listen on 5353. */}}
{{- define "rollguard.egress" -}}
egress:
  - ports:
      {{- range .Values.networkPolicy.apiServerPorts }}
      - {protocol: TCP, port: {{ . }}}
      {{- end }}
  - ports:
      {{- range list 53 5353 }}
      - {protocol: UDP, port: {{ . }}}
      - {protocol: TCP, port: {{ . }}}
      {{- end }}
{{- end }}
