# Apache Pulsar from apache/pulsar-helm-chart.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: pulsar
spec:
  selector:
    matchLabels:
      app: pulsar
    # These are not ordered.
    matchExpressions:
      - key: component
        operator: NotIn
        values: [recovery, toolset, pulsar-manager, grafana, prometheus, oxia-coordinator, oxia-server, function-worker]
  instanceLabel: release
  componentLabel: component
  stages:
    - components: [zookeeper]
      required: false
    - components: [bookie]
    - components: [broker]
    - components: [proxy]
      required: false
  whenEarly: Hold
  clientsWait: true
  stallAfter: 30m
  versions:
    # No `image`: both apachepulsar/pulsar and apachepulsar/pulsar-all are in use.
    maxStep: Major
