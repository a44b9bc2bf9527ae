# Jaeger 1 from jaegertracing/helm-charts (chart 3 and earlier). Readers go before writers.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: jaeger
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: jaeger
  stages:
    # Jobs. Which one exists depends on the storage; with neither, the stage is skipped.
    - components: [cassandra-schema, es-rollover-init]
    - components: [query]
    - components: [ingester]
    - components: [collector]
  whenEarly: Hold
  clientsWait: true
  # No versions.image: each component has its own repository, and is its pod's first container.
