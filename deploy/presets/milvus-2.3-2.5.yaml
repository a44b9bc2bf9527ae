# Milvus 2.3 to 2.5 from zilliztech/milvus-helm, with separate coordinators or one mixcoord.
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
    - components: [indexnode]
      required: false
    - components: [rootcoord, mixcoord]
      required: false
    - components: [datacoord]
      required: false
    - components: [indexcoord]
      required: false
    - components: [querycoord]
      required: false
    - components: [querynode]
    - components: [datanode]
    - components: [proxy]
  whenEarly: Hold
  clientsWait: true
  versions:
    image: milvus
    waypoints:
      - {before: "2.6", reach: "2.5.16"}
