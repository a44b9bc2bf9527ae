# The one upgrade from Milvus 2.5 to 2.6, with zilliztech/milvus-helm. Afterwards, apply milvus-2.6.yaml.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: milvus # the same in every Milvus preset, so that applying one replaces another
spec:
  # The Pulsar subchart has a `component: proxy` too, but not this label.
  selector:
    matchLabels:
      app.kubernetes.io/name: milvus
    # These are not ordered. The upgrade removes indexnode.
    matchExpressions:
      - {key: component, operator: NotIn, values: [attu, cdc, indexnode]}
  componentLabel: component
  stages:
    # New in 2.6. Helm creates it after it has sent mixcoord, which must wait for it all the same.
    - components: [streamingnode]
      required: true
    - components: [mixcoord]
    - components: [querynode]
    - components: [datanode]
    - components: [proxy]
  whenEarly: Hold
  clientsWait: true
  versions:
    image: milvus
    waypoints:
      - {before: "2.6", reach: "2.5.16"}
