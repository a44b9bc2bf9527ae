# The API server admits each of these updates of old.yaml.
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  activeDeadlineSeconds: 9000
  containers:
  - name: main
    image: registry.example/otter:2
    env: [{name: MODE, value: a}]
    resources: {limits: {cpu: 0.1}}
---
apiVersion: v1
kind: Pod
metadata: {name: bare-nulled}
spec:
  containers:
  - name: main
    image: registry.example/otter:2
    env: [{name: MODE, value: a}]
    resources: {limits: {cpu: 0.1}}
---
apiVersion: v1
kind: Pod
metadata: {name: tolerant}
spec:
  tolerations: [{key: spot, operator: Exists}, {key: pool, operator: Exists}]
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
stringData: {a: one}
---
apiVersion: v1
kind: Secret
metadata: {name: typed}
type: Opaque
stringData: {username: b}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one}
subjects: [{kind: User, name: otter}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: one}}
  template:
    metadata: {labels: {app: one}}
    spec: {containers: [{name: main, image: 'registry.example/otter:2'}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: 'registry.example/otter:2'}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      hostPID: false
      containers: [{name: main, image: 'registry.example/otter:1', env: [{name: A, value: a}, {name: B, value: b}]}]
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {pods: 60}, scopes: [BestEffort]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: refusals}
provisioner: zoo.example/disks
reclaimPolicy: Delete
allowVolumeExpansion: true
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: zoo.example}
spec: {attachRequired: true}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: refusals}
spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteMany], storageClassName: refusals, hostPath: {path: /one}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: refusals}
value: 10
description: Low.
