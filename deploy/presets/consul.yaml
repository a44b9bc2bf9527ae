# Consul from hashicorp/consul-k8s (the chart `consul`).
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: consul
spec:
  selector:
    matchLabels:
      app: consul
    # The control plane's Deployments are not ordered.
    matchExpressions:
      - {key: component, operator: In, values: [server, client, mesh-gateway, ingress-gateway, terminating-gateway]}
  instanceLabel: release
  componentLabel: component
  stages:
    - components: [server]
      required: false
    - components: [client] # a DaemonSet, off by default since chart 1.0
      required: false
    - components: [mesh-gateway, ingress-gateway, terminating-gateway]
      required: false
  whenEarly: Hold
  clientsWait: true
  versions:
    # For Enterprise, write consul-enterprise. The gateways run consul-dataplane or Envoy, which have version lines of
    # their own. This does not match them, so they wait for the agents without being compared with them.
    image: consul
    # At most two series at a time, which maxStep cannot say. Three from one LTS series to the next.
    waypoints:
      - {before: "1.14", reach: "1.12"}
      - {before: "1.15", reach: "1.13"}
      - {before: "1.16", reach: "1.14"}
      - {before: "1.17", reach: "1.15"} # and so 1.18, an LTS series as 1.15 is
      - {before: "1.19", reach: "1.17"}
      - {before: "1.20", reach: "1.18"} # and so 1.21, the next LTS series
      - {before: "1.22", reach: "1.20"}
