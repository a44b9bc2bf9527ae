kind: StatefulSet
image: registry.example/busybox:1
# The one label that selects the pods, for the workload and for the Service.
label: "app: vault"
# The size of each claim template, by name. Each is mounted at /NAME.
claims:
  data: 1Gi
class: vault
claimLabel: vault-1.0.0
# These are merged into the workload's spec and the Service's.
workload: {}
service: {}
