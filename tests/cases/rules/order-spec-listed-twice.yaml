# Expect: deny
# Two stages list the same component.
apiVersion: rollguard.dev/v1alpha1
kind: UpgradeOrder
metadata:
  name: shop
spec:
  selector:
    matchLabels: {part-of: shop}
  componentLabel: component
  stages:
  - components: [db]
  - components: [web, db]
