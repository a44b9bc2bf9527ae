# Elasticsearch and Kibana from elastic/helm-charts.
#
# That chart labels a node group `app: <clusterName>-<nodeGroup>`. These names assume the default
# clusterName; edit them to fit yours. A node group that no stage names is not ordered.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: elasticsearch
spec:
  # Kibana has no `chart` label, so `app` is all that the two charts share.
  selector:
    matchExpressions:
      - key: app
        operator: In
        values:
          - elasticsearch-frozen
          - elasticsearch-cold
          - elasticsearch-warm
          - elasticsearch-hot
          - elasticsearch-data
          - elasticsearch-client
          - elasticsearch-coordinating
          - elasticsearch-ingest
          - elasticsearch-ml
          - elasticsearch-master
          - kibana
      # Kibana's hook Jobs have its labels too.
      - {key: job-name, operator: DoesNotExist}
  # Each node group is a release of its own. Neither chart sets the default instanceLabel, so the
  # whole namespace is one instance.
  componentLabel: app
  stages:
    - components: [elasticsearch-frozen]
      required: false
    - components: [elasticsearch-cold]
      required: false
    - components: [elasticsearch-warm]
      required: false
    - components: [elasticsearch-hot]
      required: false
    - components: [elasticsearch-data]
      required: false
    - components: [elasticsearch-client, elasticsearch-coordinating, elasticsearch-ingest, elasticsearch-ml]
      required: false
    # An older node cannot join a cluster whose masters are newer.
    - components: [elasticsearch-master]
    - components: [kibana]
      required: false
  # One release is one member here, so a refusal costs nothing and reaches the person who can act.
  whenEarly: Deny
  stallAfter: 1h # a node can wait long for its shards
  versions:
    # No `image`: the repositories differ, and each is its pod's first container.
    downgrade: Deny
    maxStep: Major
    waypoints:
      - {before: "8", reach: "7.17"}
      - {before: "9", reach: "8.18"}
      - {before: "9.1", reach: "8.19"}
