{{- $name := include "rollguard.name" . }}
{{- $managed := eq .Values.certificates.source "managed" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "rollguard.clusterMetadata" . | nindent 2 }}
rules:
  # The cache that decisions are made from.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [rollguard.dev]
    resources: [clusterupgradeorders, upgradeorders]
    verbs: [get, list, watch]
  # Labelling an order's members, and ending holds and waits.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [patch]
  # Finding out whether a held Deployment with no pods could still make any.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [rollguard.dev]
    resources: [clusterupgradeorders/status, upgradeorders/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.leaderLabels }}
  # Labelling the pod that holds a leader lock, and the running pods of a workload whose selector is renamed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  {{- end }}
  {{- with include "rollguard.remedyRules" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  {{- if $managed }}
  # Keeping caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- if $managed }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "rollguard.secretName" . }}]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
{{- range $kind, $metadata := dict "ClusterRole" "rollguard.clusterMetadata" "Role" "rollguard.metadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include $metadata $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- /* Whoever may see or change a namespace's workloads may do the same with its orders. */}}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[create, update, patch, delete, deletecollection]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "rollguard.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [rollguard.dev]
    resources: [upgradeorders]
    verbs: {{ $verbs }}
  {{- if eq $role "view" }}
  # Nobody but rollguard may write a journal, since it creates what one holds.
  - apiGroups: [rollguard.dev]
    resources: [remedyjournals]
    verbs: {{ $verbs }}
  {{- end }}
{{- end }}
