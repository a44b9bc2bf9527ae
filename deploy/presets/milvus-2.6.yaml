# Milvus 2.6 from zilliztech/milvus-helm. To get here from 2.5, use milvus-2.5-to-2.6.yaml.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: milvus # the same in every Milvus preset, so that applying one replaces another
spec:
  # The Pulsar subchart has a `component: proxy` too, but not this label.
  selector:
    matchLabels:
      app.kubernetes.io/name: milvus
    # These are not ordered.
    matchExpressions:
      - {key: component, operator: NotIn, values: [attu, cdc]}
  componentLabel: component
  stages:
    - components: [mixcoord]
    - components: [streamingnode]
    - components: [querynode]
    - components: [datanode]
    - components: [proxy]
  whenEarly: Hold
  clientsWait: true
  versions:
    image: milvus
    waypoints:
      - {before: "2.6", reach: "2.5.16"}
