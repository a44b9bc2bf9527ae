apiVersion: v1
kind: Namespace
metadata:
  name: rollguard-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
