# The objects as created. The outcomes of the two other files are checked on a real API server.
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers:
  - name: main
    image: registry.example/otter:latest
    env: [{name: MODE, value: a}]
    resources: {limits: {cpu: 0.1}}
---
apiVersion: v1
kind: Pod
metadata: {name: bare-nulled}
spec:
  containers:
  - name: main
    image: registry.example/otter:1
    env: [{name: MODE, value: a}]
    resources: {limits: {cpu: 0.1}}
---
apiVersion: v1
kind: Pod
metadata: {name: tolerant}
spec:
  tolerations: [{key: pool, operator: Exists}]
  containers: [{name: main, image: registry.example/otter:1}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {a: one}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: thawed}
immutable: true
---
apiVersion: v1
kind: Secret
metadata: {name: frozen}
immutable: true
data: {a: b25l}
---
apiVersion: v1
kind: Secret
metadata: {name: typed}
stringData: {username: a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: refusals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: one}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: one}}
  template:
    metadata: {labels: {app: one}}
    spec: {containers: [{name: main, image: 'registry.example/otter:1'}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: 'registry.example/otter:1'}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: Never
      hostPID: false
      containers: [{name: main, image: 'registry.example/otter:1', env: [{name: A, value: a}, {name: B, value: b}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {pods: 50}, scopes: [BestEffort]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside}
addressType: IPv4
endpoints: []
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: refusals}
provisioner: zoo.example/disks
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: refusals}
driverName: zoo.example
parameters: {iops: low}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: zoo.example}
spec: {}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: refusals}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], storageClassName: refusals, hostPath: {path: /one}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: refusals}
value: 10
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: refusals}
handler: one
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: refusals}
spec: {controller: zoo.example/one}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: otters.zoo.example}
spec:
  group: zoo.example
  scope: Namespaced
  names: {kind: Otter, plural: otters}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
