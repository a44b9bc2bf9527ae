{{- if eq .Values.certificates.source "cert-manager" }}
{{- $name := include "rollguard.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "rollguard.secretName" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  duration: {{ .Values.certificates.lifetime }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef:
    {{- .Values.certificates.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- if not .Values.certificates.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "rollguard.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: {{ $name }}-ca
  labels:
    {{- include "rollguard.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: rollguard CA
  secretName: {{ $name }}-ca
  duration: {{ .Values.certificates.caLifetime }}
  # A renewed CA keeps its key, so that the leaves it signed before stay trusted.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: {{ $name }}-root
  labels:
    {{- include "rollguard.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
