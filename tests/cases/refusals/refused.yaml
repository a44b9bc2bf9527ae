# The API server refuses each of these updates of old.yaml.
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers:
  - name: main
    image: registry.example/otter:latest
    env: [{name: MODE, value: b}]
    resources: {limits: {cpu: 0.1}}
---
apiVersion: v1
kind: Pod
metadata: {name: bare-nulled}
spec:
  volumes: null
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
  tolerations: [{key: spot, operator: Exists}]
  containers: [{name: main, image: registry.example/otter:1}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {a: two}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: thawed}
immutable: false
---
apiVersion: v1
kind: Secret
metadata: {name: frozen}
immutable: true
data: {a: dHdv}
---
apiVersion: v1
kind: Secret
metadata: {name: typed}
type: kubernetes.io/basic-auth
stringData: {username: a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: two}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: refusals}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: two}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: two}}
  template:
    metadata: {labels: {app: two}}
    spec: {containers: [{name: main, image: 'registry.example/otter:1'}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: other}}
  template:
    metadata: {labels: {app: other}}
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
      containers: [{name: main, image: 'registry.example/otter:1', env: [{name: A, value: a}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {pods: 50}, scopes: [NotBestEffort]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside}
addressType: IPv6
endpoints: []
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: refusals}
provisioner: zoo.example/disks
reclaimPolicy: Retain
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: refusals}
driverName: zoo.example
parameters: {iops: high}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: zoo.example}
spec: {attachRequired: false}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: refusals}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], storageClassName: refusals, hostPath: {path: /two}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: refusals}
value: 20
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: refusals}
handler: two
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: refusals}
spec: {controller: zoo.example/two}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: otters.zoo.example}
spec:
  group: zoo.example
  scope: Cluster
  names: {kind: Otter, plural: otters}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
