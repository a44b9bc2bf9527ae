# Sharded MongoDB from bitnami/charts (mongodb-sharded).
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: mongodb-sharded
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: mongodb-sharded
  stages:
    - components: [configsvr]
      required: false
    - components: [shardsvr, shardsvr-arbiter] # one StatefulSet of each for every shard
      required: false
    - components: [mongos]
  whenEarly: Hold
  clientsWait: true
  stallAfter: 30m
  versions:
    image: mongodb-sharded
    # Every release series in turn. maxStep cannot say that: 4.2 to 4.4 is one step, and so is 4.4 to 5.0.
    waypoints:
      - {before: "4.4", reach: "4.2"}
      - {before: "5.0", reach: "4.4"}
      - {before: "6.0", reach: "5.0"}
      - {before: "7.0", reach: "6.0"}
      - {before: "8.0", reach: "7.0"}
      - {before: "8.1", reach: "8.0"}
