apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  replicas: 1
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      containers:
        - name: operator
          image: registry.example/operator:1
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            # The probes inherit this proxy, which is not there, and must reach the API server all the same.
            - {name: HTTPS_PROXY, value: "http://127.0.0.1:1"}
          readinessProbe:
            exec: {command: [stat, /tmp/operator-sdk-ready]}
            periodSeconds: 3
            failureThreshold: 2
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {cpu: "1", memory: 128Mi}
          # On the container, not the pod, so that what is injected has to bring its own.
          securityContext:
            runAsUser: 1234
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
