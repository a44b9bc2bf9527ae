{{- define "rollguard.registration" -}}
{{ include "rollguard.clusterMetadata" . }}
annotations:
  # Without this AKS edits namespaceSelector, and the next server-side apply conflicts with its edit.
  admissions.enforcer/disabled: "true"
{{- if eq .Values.certificates.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "rollguard.name" . }}
{{- end }}
{{- end }}

{{- /* What every webhook has in common. Takes (list $ PATH), and then a $group if the webhook is one group's. */}}
{{- define "rollguard.webhook" -}}
{{- $path := index . 1 }}
{{- $group := ternary (last .) dict (eq (len .) 3) }}
{{- with first . -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
matchPolicy: Equivalent
timeoutSeconds: {{ include "rollguard.timeout" . }}
clientConfig:
  service:
    namespace: {{ quote .Release.Namespace }}
    name: {{ include "rollguard.name" . }}
    port: {{ .Values.ports.service }}
    path: {{ $path }}
  {{- if and (ne .Values.certificates.source "managed") .Values.certificates.caBundle }}
  caBundle: {{ b64enc .Values.certificates.caBundle }}
  {{- else if eq .Values.certificates.source "secret" }}
  {{- fail "certificates.source=secret needs certificates.caBundle" }}
  {{- end }}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      {{- $always := list "kube-system" "kube-public" "kube-node-lease" .Release.Namespace }}
      values: {{ concat $always (.Values.policy.exempt.namespaces | default list) | uniq | toJson }}
    {{- with $group.namespaces }}
    - key: kubernetes.io/metadata.name
      operator: {{ $group.operator }}
      values: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}

{{- /* CEL: all that a version is read from, in the pod template that is given. */}}
{{- define "rollguard.versionOf" -}}
[{{ . }}].map(t,
  t.spec.containers.map(c, has(c.image) ? c.image : '')
  + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
  + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
    .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', '']))
{{- end }}

{{- /* CEL: whether an update changes the annotation that is given. */}}
{{- define "rollguard.annotationChanges" -}}
{{- $value := "(has(%[1]s.metadata.annotations) && '%[2]s' in %[1]s.metadata.annotations\n  ? %[1]s.metadata.annotations['%[2]s'] : '')" -}}
{{ printf $value "object" . }}
!= {{ printf $value "oldObject" . }}
{{- end }}

{{- /* CEL: whether the object has the annotation that is given, before an update or after it. */}}
{{- define "rollguard.hasAnnotation" -}}
[object, oldObject].exists(o, has(o.metadata.annotations) && '{{ . }}' in o.metadata.annotations)
{{- end }}

{{- define "rollguard.condition.daemonsets" -}}
oldObject == null || object.spec != oldObject.spec
|| [object, oldObject].exists(o, has(o.metadata.labels) && o.metadata.labels.exists(key, key.startsWith('rollguard.dev/')))
|| {{ include "rollguard.hasAnnotation" "rollguard.dev/held" }}
|| {{ include "rollguard.hasAnnotation" "rollguard.dev/remedy" }}
|| {{ include "rollguard.annotationChanges" "kubectl.kubernetes.io/last-applied-configuration" }}
{{- end }}

{{- /* Binding a claim and giving it the default class only fill in a field, and cost no call. */}}
{{- define "rollguard.condition.claims" -}}
oldObject.spec.exists(field, !(field in object.spec) || object.spec[field] != oldObject.spec[field])
|| object.spec.exists(field, !(field in oldObject.spec) && !(field in ['volumeName', 'storageClassName']))
|| {{ include "rollguard.annotationChanges" "volume.beta.kubernetes.io/storage-class" }}
{{- end }}

{{- /* These are the fields that the rule job-template knows to be fixed. */}}
{{- define "rollguard.condition.jobs" -}}
['template', 'selector', 'completions', 'completionMode', 'podFailurePolicy', 'successPolicy', 'backoffLimitPerIndex', 'managedBy']
.exists(field, (field in object.spec) != (field in oldObject.spec)
  || (field in object.spec && object.spec[field] != oldObject.spec[field]))
|| {{ include "rollguard.hasAnnotation" "rollguard.dev/remedy" }}
{{- end }}

{{- /* Exempt senders are left out here too, so that they still get through while rollguard is down. */}}
{{- define "rollguard.senderConditions" -}}
{{- with .Values.policy.exempt.users }}
- name: not-an-exempt-user
  expression: {{ printf "!(request.userInfo.username in %s)" (toJson .) | quote }}
{{- end }}
{{- with .Values.policy.exempt.groups }}
- name: not-an-exempt-group
  expression: {{ printf "!has(request.userInfo.groups) || !request.userInfo.groups.exists(g, g in %s)" (toJson .) | quote }}
{{- end }}
{{- end }}

{{- /*
Where the policy enforces nothing it must block nothing, even while rollguard is down. So the namespaces that differ in this
from the rest form a second group, which has its own copy of each webhook that can fail a write.

A new webhook has no caBundle for a moment, and one that fails closed refuses writes until it has. So a trial registers the
pilot's copies in advance, for a namespace that every webhook leaves out.
*/}}
{{- $policy := include "rollguard.policy" . | fromYaml }}
{{- $enforces := eq $policy.mode "enforce" }}
{{- $locksOne := false }}
{{- range $policy.rules }}
{{- if eq (get . "mode") "enforce" }}{{ $enforces = true }}{{ $locksOne = or $locksOne .locked }}{{ end }}
{{- end }}
{{- $others := list }}
{{- range $name, $mode := $policy.namespaces }}
{{- if and $.Values.webhook.failClosed (ne $enforces (or $locksOne (eq $mode "enforce"))) }}{{ $others = append $others $name }}{{ end }}
{{- end }}
{{- $failurePolicy := ternary "Fail" "Ignore" (and .Values.webhook.failClosed $enforces) }}
{{- $groups := list (dict "prefix" "" "failurePolicy" $failurePolicy "operator" "NotIn" "namespaces" $others) }}
{{- if or $others (and .Values.webhook.failClosed (not $enforces)) }}
{{- $prefix := ternary "lenient." "pilot." $enforces }}
{{- $groups = append $groups (dict "prefix" $prefix "failurePolicy" (ternary "Ignore" "Fail" $enforces) "operator" "In" "namespaces" ($others | default (list "kube-system"))) }}
{{- end }}
{{- $matchConditions := include "rollguard.since" (list . "1.28.0") -}}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "rollguard.registration" . | nindent 2 }}
webhooks:
  - name: mutate.rollguard.dev
    failurePolicy: Ignore
    # A second pass would take rollguard's own hold for the sender's wish.
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- include "rollguard.webhook" (list . "/mutate") | nindent 4 }}
  {{- range $kind := list
    (list "daemonsets" "apps" "daemonsets" "CREATE, UPDATE")
    (list "claims" "" "persistentvolumeclaims" "UPDATE")
    (list "jobs" "batch" "jobs" "UPDATE") }}
  - name: {{ first $kind }}.rollguard.dev
    failurePolicy: Ignore
    reinvocationPolicy: Never
    rules:
      - apiGroups: [{{ index $kind 1 | quote }}]
        apiVersions: [v1]
        resources: [{{ index $kind 2 }}]
        operations: [{{ last $kind }}]
        scope: Namespaced
    {{- include "rollguard.webhook" (list $ "/mutate") | nindent 4 }}
    {{- if $matchConditions }}
    matchConditions:
      - name: a-rule-could-help
        expression: |-
          {{- include (printf "rollguard.condition.%s" (first $kind)) $ | nindent 10 }}
    {{- end }}
  {{- end }}
  {{- range $group := $groups }}
  # Only the members of a running upgrade under clientsWait, and workloads under a remedy, have this label.
  - name: {{ $group.prefix }}status.rollguard.dev
    failurePolicy: {{ $group.failurePolicy }}
    reinvocationPolicy: Never
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets/status, deployments/status, statefulsets/status]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/upgrading: "true"
    {{- include "rollguard.webhook" (list $ "/mutate" $group) | nindent 4 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "rollguard.registration" . | nindent 2 }}
webhooks:
  {{- range $group := $groups }}
  - name: {{ $group.prefix }}workloads.rollguard.dev
    failurePolicy: {{ $group.failurePolicy }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, statefulsets]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/ordered: "true"
    {{- include "rollguard.webhook" (list $ "/validate" $group) | nindent 4 }}
    {{- if $matchConditions }}
    {{- /* Every access is guarded, since an expression that errs fails the write. */}}
    matchConditions:
      - name: version-changes-or-is-held
        expression: |-
          {{- /* A member that lost its label would pass unseen from then on. */}}
          !(has(object.metadata.labels) && 'rollguard.dev/ordered' in object.metadata.labels
            && object.metadata.labels['rollguard.dev/ordered'] == 'true')
          || {{ include "rollguard.hasAnnotation" "rollguard.dev/held" }}
          || {{ include "rollguard.versionOf" "object.spec.template" | indent 10 | trim }}
          != {{ include "rollguard.versionOf" "oldObject.spec.template" | indent 10 | trim }}
      - name: not-a-forced-release
        expression: |-
          !(has(object.metadata.annotations) && 'rollguard.dev/release' in object.metadata.annotations
            && object.metadata.annotations['rollguard.dev/release'] == 'force:' + oldObject.metadata.resourceVersion
            && has(oldObject.metadata.annotations) && 'rollguard.dev/held' in oldObject.metadata.annotations
            && {{ include "rollguard.versionOf" "object.spec.template" | indent 12 | trim }}
            == {{ include "rollguard.versionOf" "oldObject.spec.template" | indent 12 | trim }})
      - name: not-being-deleted
        {{- /* What a remedy has deleted comes back as it was last written. */}}
        expression: |-
          !has(oldObject.metadata.deletionTimestamp)
          || (has(object.metadata.finalizers) && 'rollguard.dev/remedy' in object.metadata.finalizers)
      {{- with include "rollguard.senderConditions" $ | trim }}
      {{- nindent 6 . }}
      {{- end }}
    {{- end }}
  {{- if $matchConditions }}
  # A rollback can equal the stored object. If rollguard missed it, the remedy would carry out what was taken back.
  - name: {{ $group.prefix }}remedies.rollguard.dev
    failurePolicy: {{ $group.failurePolicy }}
    rules:
      - apiGroups: [apps, batch]
        apiVersions: [v1]
        resources: [daemonsets, deployments, statefulsets, jobs]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/upgrading: "true"
    {{- include "rollguard.webhook" (list $ "/validate" $group) | nindent 4 }}
    matchConditions:
      - name: a-remedy-is-pending
        expression: has(oldObject.metadata.annotations) && 'rollguard.dev/remedy' in oldObject.metadata.annotations
      - name: not-sent-by-rollguard
        expression: "!has(request.options.fieldManager) || request.options.fieldManager != 'rollguard'"
      - name: no-finalizer-goes
        expression: |-
          !has(oldObject.metadata.finalizers)
          || (has(object.metadata.finalizers) && size(object.metadata.finalizers) >= size(oldObject.metadata.finalizers))
      {{- with include "rollguard.senderConditions" $ | trim }}
      {{- nindent 6 . }}
      {{- end }}
  {{- end }}
  - name: {{ $group.prefix }}orders.rollguard.dev
    failurePolicy: {{ $group.failurePolicy }}
    rules:
      - apiGroups: [rollguard.dev]
        apiVersions: [v1alpha1]
        resources: [clusterupgradeorders, upgradeorders]
        operations: [CREATE, UPDATE]
        {{- /* A cluster-wide object matches every namespaceSelector, so only the first group takes it. */}}
        scope: {{ ternary "*" "Namespaced" (empty $group.prefix) | quote }}
    {{- include "rollguard.webhook" (list $ "/validate" $group) | nindent 4 }}
    {{- if $matchConditions }}
    matchConditions:
      - name: spec-changes
        {{- /* suspend is left out, so that the stop button works while rollguard is down. */}}
        expression: |-
          oldObject == null || [object.spec, oldObject.spec].exists(spec, spec.exists(field, field != 'suspend'
            && !(field in object.spec && field in oldObject.spec && object.spec[field] == oldObject.spec[field])))
      {{- with include "rollguard.senderConditions" $ | trim }}
      {{- nindent 6 . }}
      {{- end }}
    {{- end }}
  {{- end }}
  # This one only warns of the holds that end, so an order can always be deleted.
  - name: order-deletions.rollguard.dev
    failurePolicy: Ignore
    rules:
      - apiGroups: [rollguard.dev]
        apiVersions: [v1alpha1]
        resources: [clusterupgradeorders, upgradeorders]
        operations: [DELETE]
        scope: "*"
    {{- include "rollguard.webhook" (list . "/validate") | nindent 4 }}
  # This one only warns of a label that has no effect.
  - name: namespaces.rollguard.dev
    failurePolicy: Ignore
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [CREATE, UPDATE]
        scope: Cluster
    objectSelector:
      matchExpressions:
        - {key: rollguard.dev/mode, operator: Exists}
    {{- include "rollguard.webhook" (list . "/validate") | nindent 4 }}
    {{- if $matchConditions }}
    matchConditions:
      - name: labels-change
        expression: |-
          oldObject == null || !has(oldObject.metadata.labels) || !has(object.metadata.labels)
          || object.metadata.labels != oldObject.metadata.labels
    {{- end }}
