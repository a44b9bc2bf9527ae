# Expect: deny
# An order with a fault in every part.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels: {}
  componentLabel: component
  stages:
  - components: [db]
    soak: "30"
  - components: [web, db]
  - components: []
  stallAfter: soon
  versions:
    image: zoo/shop:1
    waypoints: [{before: "2.0", reach: "2.5"}]
    denied: [{to: 2.x}]
