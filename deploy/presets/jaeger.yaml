# Jaeger 1 from jaegertracing/helm-charts (chart 3 and earlier). Readers go before writers.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: jaeger
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: jaeger
    # These are not ordered.
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [agent, hotrod]}
  stages:
    # Jobs. Which one exists depends on the storage; with neither, the stage is skipped.
    - components: [cassandra-schema, es-rollover-init]
      required: false
    - components: [query]
      required: false
    - components: [ingester]
      required: false
    - components: [collector]
  whenEarly: Hold
  clientsWait: true
  # No versions.image: each component has its own repository, and is its pod's first container.
