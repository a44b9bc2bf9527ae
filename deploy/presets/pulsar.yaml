# Apache Pulsar from apache/pulsar-helm-chart.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: pulsar
spec:
  selector:
    matchLabels:
      app: pulsar
  instanceLabel: release
  componentLabel: component
  stages:
    - components: [zookeeper]
    - components: [bookie]
    - components: [broker]
    - components: [proxy]
  whenEarly: Hold
  clientsWait: true
  stallAfter: 30m
  versions:
    # No `image`: both apachepulsar/pulsar and apachepulsar/pulsar-all are in use.
    maxStep: Major
