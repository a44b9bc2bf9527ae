# Objects that leave out, or send empty, what the API server defaults. stored.json holds the spec
# that it makes of each, less its allocations.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: balanced}
    spec:
      type: LoadBalancer
      clusterIP: ""
      externalIPs: []
      sessionAffinity: ClientIP
      publishNotReadyAddresses: false
      selector: {<<: {app: otter, tier: web}, tier: api, yes: "no"}
      ports: [{name: a, port: 0x50, nodePort: null}, {name: b, port: 81, targetPort: web, protocol: UDP}]
  - apiVersion: v1
    kind: Service
    metadata: {name: external}
    spec: {type: ExternalName, externalName: otter.example}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      paused: no
      strategy: {rollingUpdate: {maxSurge: 0}}
      selector: {matchLabels: {app: otter}, matchExpressions: []}
      template:
        metadata: {labels: {app: otter, blank: null}, annotations: {}}
        spec:
          serviceAccountName: otter
          tolerations: []
          initContainers: [{name: first, image: "registry.example:5000/otter"}]
          containers:
            - name: main
              image: registry.example/otter:1
              ports: [{containerPort: 80, name: web}]
              env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
              resources: {limits: {cpu: 1.5, memory: 2048Mi}, requests: {cpu: 1000m, memory: 0.5Gi, ephemeral-storage: "12e6"}}
              readinessProbe: {httpGet: {port: web}, initialDelaySeconds: 0}
              livenessProbe: {grpc: {port: 80}, periodSeconds: 3.0}
              volumeMounts: [{name: scratch, mountPath: /scratch, readOnly: off}]
          volumes:
            - name: scratch
            - {name: settings, configMap: {name: otter}}
            - {name: keys, secret: {secretName: otter, defaultMode: 0400}}
            - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: store}
    spec: &store
      replicas: 0
      selector: {matchLabels: {app: otter}}
      template: &pod
        metadata: {labels: {app: otter}}
        spec: {containers: [{name: main, image: "registry.example/otter:latest"}]}
      volumeClaimTemplates:
        - metadata: {name: data, labels: {}, annotations: null}
          spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1073741824}}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: typed}
    # A merge wins over a key before it.
    spec: {replicas: 7, <<: *store, updateStrategy: {type: RollingUpdate}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: schema}
    spec:
      manualSelector: true
      selector: {matchLabels: {app: otter}}
      template: {<<: *pod, spec: {restartPolicy: Never, containers: [{name: main, image: "registry.example/otter:1"}]}}
