# Istio 1.24 and later in ambient mode, upgraded in place, from istio/istio: the separate charts or the `ambient` one.
#
# With revisions, the old istiod keeps the later stages waiting. docs/presets.md says how to leave it out.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: istio-ambient
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: istio
    # Waypoints and other gateways are not ordered.
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [istiod, istio-cni, ztunnel, istio-ingressgateway, istio-egressgateway]
  # Each chart may be a release of its own. This label is the same on all, so the namespace is one instance.
  instanceLabel: app.kubernetes.io/part-of
  componentLabel: app.kubernetes.io/name
  stages:
    - components: [istiod]
    - components: [istio-cni]
    - components: [ztunnel]
    # From the charts under gateways/. The chart `gateway` has the image `auto`, which states no version.
    - components: [istio-ingressgateway, istio-egressgateway]
      required: false
  # Not Deny: Helm sends the `ambient` chart's DaemonSets before istiod, and a separate ztunnel release may arrive
  # while istio-cni still rolls.
  whenEarly: Hold
  clientsWait: true
  versions:
    # No `image`: each component has its own repository, and is its pod's first container.
    maxStep: Minor
