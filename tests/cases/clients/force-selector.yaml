# Expect: opt-out
# Report: kyverno/kyverno#11540 (also fluxcd/kustomize-controller#834, stefanprodan/timoni#209)
# Situation: a selector change is sent by someone who asked for delete-and-recreate
# Clients tried: applyforce
# Fails on bare 1.34 with: none
# Right outcome: the request does not show --force, so the rename is repaired, and the warning names the annotation that lets a deliberate re-creation through.
apiVersion: apps/v1
kind: Deployment
metadata: {name: heron}
spec:
  selector:
    matchLabels: {app: heron}
  template:
    metadata:
      labels: {app: heron}
    spec:
      containers:
      - {name: main, image: 'lab.test/heron:1.0.0'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: heron}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: heron}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heron}
    spec:
      containers:
      - {name: main, image: 'lab.test/heron:1.0.0'}
