# README.md describes every value.

image:
  repository: rollguard
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

policy:
  mode: enforce
  namespaces: {}
  rules: {}
  remedies: []
  exempt:
    users: []
    groups: []
    namespaces: []

webhook:
  failClosed: true
  timeoutSeconds: 5

certificates:
  source: managed
  lifetime: 2160h
  caLifetime: 17520h
  caOverlap: 5m
  issuerRef: {}
  secretName: ""
  caBundle: ""
  clientCA: ""

leaderLabels: true
installCRDs: true
uninstallHook: true

log:
  format: json
  level: info

listenAddress: 0.0.0.0
ports:
  webhook: 10250
  admin: 8080
  service: 443
hostNetwork: false

networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
  apiServerPorts: [443, 6443]

monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  labels: {}

fullnameOverride: ""
replicas: 2
disruptionBudget: true
shutdownDelaySeconds: 3
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
topologyKeys: [kubernetes.io/hostname, topology.kubernetes.io/zone]
podLabels: {}
podAnnotations: {}
