# Written by scripts/render-deploy from charts/rollguard. Change it with a Kustomize overlay.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  # A broken rollguard must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: rollguard
      app.kubernetes.io/instance: "rollguard"
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
data:
  config.yaml: |
    exempt:
      groups: []
      namespaces: []
      users: []
    mode: enforce
    rules: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
rules:
  # The cache that decisions are made from.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [rollguard.dev]
    resources: [clusterupgradeorders, upgradeorders]
    verbs: [get, list, watch]
  # Labelling an order's members, and ending holds and waits.
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [patch]
  # Finding out whether a held Deployment with no pods could still make any.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [rollguard.dev]
    resources: [clusterupgradeorders/status, upgradeorders/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Labelling the pod that holds a leader lock, and the running pods of a workload whose selector is renamed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # Keeping caBundle current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [rollguard]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollguard-edit
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [rollguard.dev]
    resources: [upgradeorders]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollguard-view
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [rollguard.dev]
    resources: [upgradeorders]
    verbs: [get, list, watch]
  # Nobody but rollguard may write a journal, since it creates what one holds.
  - apiGroups: [rollguard.dev]
    resources: [remedyjournals]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollguard}
subjects:
  - {kind: ServiceAccount, name: rollguard, namespace: "rollguard-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rollguard]
    verbs: [get, patch, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [rollguard-keys]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollguard}
subjects:
  - {kind: ServiceAccount, name: rollguard, namespace: "rollguard-system"}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: admin
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  # Lets the Service's routes reach a new pod before an old one is stopped.
  minReadySeconds: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: rollguard
      app.kubernetes.io/instance: "rollguard"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: rollguard
        app.kubernetes.io/name: rollguard
      annotations:
        # Passed as --probe-image. Kustomize can rewrite an image here, but not inside an argument.
        probe-image: "rollguard:0.2.0"
    spec:
      serviceAccountName: rollguard
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 33
      topologySpreadConstraints:
        - topologyKey: "kubernetes.io/hostname"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollguard
              app.kubernetes.io/instance: "rollguard"
              app.kubernetes.io/component: webhook
          matchLabelKeys: [pod-template-hash]
        - topologyKey: "topology.kubernetes.io/zone"
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollguard
              app.kubernetes.io/instance: "rollguard"
              app.kubernetes.io/component: webhook
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: rollguard
          image: "rollguard:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 64Mi
          args:
            - serve
            - --listen=0.0.0.0:10250
            - --admin-listen=0.0.0.0:8080
            - --config=/etc/rollguard/config.yaml
            - --probe-image=$(PROBE_IMAGE)
            - --lease=rollguard
            - --leader-labels=true
            - --log-format=json
            - --tls-secret=rollguard-keys
            - --service=rollguard
            - --registration=rollguard
            - --cert-lifetime=2160h
            - --ca-lifetime=17520h
            - --ca-overlap=5m
          env:
            - name: RUST_LOG
              value: "info"
            - name: PROBE_IMAGE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['probe-image']
          ports:
            - {name: webhook, containerPort: 10250}
            - {name: admin, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          # Keeps accepting connections until the Service's routes have dropped this pod.
          lifecycle:
            preStop:
              sleep: {seconds: 3}
          volumeMounts:
            - {name: config, mountPath: /etc/rollguard, readOnly: true}
      volumes:
        - name: config
          configMap: {name: rollguard}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
  annotations:
    # Without this AKS edits namespaceSelector, and the next server-side apply conflicts with its edit.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: mutate.rollguard.dev
    failurePolicy: Ignore
    # A second pass would take rollguard's own hold for the sender's wish.
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
  - name: daemonsets.rollguard.dev
    failurePolicy: Ignore
    reinvocationPolicy: Never
    rules:
      - apiGroups: ["apps"]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: a-rule-could-help
        expression: |-
          oldObject == null || object.spec != oldObject.spec
          || [object, oldObject].exists(o, has(o.metadata.labels) && o.metadata.labels.exists(key, key.startsWith('rollguard.dev/')))
          || [object, oldObject].exists(o, has(o.metadata.annotations) && 'rollguard.dev/held' in o.metadata.annotations)
          || [object, oldObject].exists(o, has(o.metadata.annotations) && 'rollguard.dev/remedy' in o.metadata.annotations)
          || (has(object.metadata.annotations) && 'kubectl.kubernetes.io/last-applied-configuration' in object.metadata.annotations
            ? object.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] : '')
          != (has(oldObject.metadata.annotations) && 'kubectl.kubernetes.io/last-applied-configuration' in oldObject.metadata.annotations
            ? oldObject.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] : '')
  - name: claims.rollguard.dev
    failurePolicy: Ignore
    reinvocationPolicy: Never
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [persistentvolumeclaims]
        operations: [UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: a-rule-could-help
        expression: |-
          oldObject.spec.exists(field, !(field in object.spec) || object.spec[field] != oldObject.spec[field])
          || object.spec.exists(field, !(field in oldObject.spec) && !(field in ['volumeName', 'storageClassName']))
          || (has(object.metadata.annotations) && 'volume.beta.kubernetes.io/storage-class' in object.metadata.annotations
            ? object.metadata.annotations['volume.beta.kubernetes.io/storage-class'] : '')
          != (has(oldObject.metadata.annotations) && 'volume.beta.kubernetes.io/storage-class' in oldObject.metadata.annotations
            ? oldObject.metadata.annotations['volume.beta.kubernetes.io/storage-class'] : '')
  - name: jobs.rollguard.dev
    failurePolicy: Ignore
    reinvocationPolicy: Never
    rules:
      - apiGroups: ["batch"]
        apiVersions: [v1]
        resources: [jobs]
        operations: [UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: a-rule-could-help
        expression: |-
          ['template', 'selector', 'completions', 'completionMode', 'podFailurePolicy', 'successPolicy', 'backoffLimitPerIndex', 'managedBy']
          .exists(field, (field in object.spec) != (field in oldObject.spec)
            || (field in object.spec && object.spec[field] != oldObject.spec[field]))
          || [object, oldObject].exists(o, has(o.metadata.annotations) && 'rollguard.dev/remedy' in o.metadata.annotations)
  # Only the members of a running upgrade under clientsWait, and workloads under a remedy, have this label.
  - name: status.rollguard.dev
    failurePolicy: Fail
    reinvocationPolicy: Never
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets/status, deployments/status, statefulsets/status]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/upgrading: "true"
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /mutate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rollguard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
  annotations:
    # Without this AKS edits namespaceSelector, and the next server-side apply conflicts with its edit.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: workloads.rollguard.dev
    failurePolicy: Fail
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, statefulsets]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/ordered: "true"
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: version-changes-or-is-held
        expression: |-
          !(has(object.metadata.labels) && 'rollguard.dev/ordered' in object.metadata.labels
            && object.metadata.labels['rollguard.dev/ordered'] == 'true')
          || [object, oldObject].exists(o, has(o.metadata.annotations) && 'rollguard.dev/held' in o.metadata.annotations)
          || [object.spec.template].map(t,
            t.spec.containers.map(c, has(c.image) ? c.image : '')
            + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
            + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
              .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', '']))
          != [oldObject.spec.template].map(t,
            t.spec.containers.map(c, has(c.image) ? c.image : '')
            + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
            + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
              .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', '']))
      - name: not-a-forced-release
        expression: |-
          !(has(object.metadata.annotations) && 'rollguard.dev/release' in object.metadata.annotations
            && object.metadata.annotations['rollguard.dev/release'] == 'force:' + oldObject.metadata.resourceVersion
            && has(oldObject.metadata.annotations) && 'rollguard.dev/held' in oldObject.metadata.annotations
            && [object.spec.template].map(t,
              t.spec.containers.map(c, has(c.image) ? c.image : '')
              + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
              + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
                .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', '']))
            == [oldObject.spec.template].map(t,
              t.spec.containers.map(c, has(c.image) ? c.image : '')
              + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
              + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
                .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', ''])))
      - name: not-being-deleted
        expression: |-
          !has(oldObject.metadata.deletionTimestamp)
          || (has(object.metadata.finalizers) && 'rollguard.dev/remedy' in object.metadata.finalizers)
  # A rollback can equal the stored object. If rollguard missed it, the remedy would carry out what was taken back.
  - name: remedies.rollguard.dev
    failurePolicy: Fail
    rules:
      - apiGroups: [apps, batch]
        apiVersions: [v1]
        resources: [daemonsets, deployments, statefulsets, jobs]
        operations: [UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        rollguard.dev/upgrading: "true"
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: a-remedy-is-pending
        expression: has(oldObject.metadata.annotations) && 'rollguard.dev/remedy' in oldObject.metadata.annotations
      - name: not-sent-by-rollguard
        expression: "!has(request.options.fieldManager) || request.options.fieldManager != 'rollguard'"
      - name: no-finalizer-goes
        expression: |-
          !has(oldObject.metadata.finalizers)
          || (has(object.metadata.finalizers) && size(object.metadata.finalizers) >= size(oldObject.metadata.finalizers))
  - name: orders.rollguard.dev
    failurePolicy: Fail
    rules:
      - apiGroups: [rollguard.dev]
        apiVersions: [v1alpha1]
        resources: [clusterupgradeorders, upgradeorders]
        operations: [CREATE, UPDATE]
        scope: "*"
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: spec-changes
        expression: |-
          oldObject == null || [object.spec, oldObject.spec].exists(spec, spec.exists(field, field != 'suspend'
            && !(field in object.spec && field in oldObject.spec && object.spec[field] == oldObject.spec[field])))
  # This one only warns of the holds that end, so an order can always be deleted.
  - name: order-deletions.rollguard.dev
    failurePolicy: Ignore
    rules:
      - apiGroups: [rollguard.dev]
        apiVersions: [v1alpha1]
        resources: [clusterupgradeorders, upgradeorders]
        operations: [DELETE]
        scope: "*"
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
  # This one only warns of a label that has no effect.
  - name: namespaces.rollguard.dev
    failurePolicy: Ignore
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [CREATE, UPDATE]
        scope: Cluster
    objectSelector:
      matchExpressions:
        - {key: rollguard.dev/mode, operator: Exists}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    timeoutSeconds: 5
    clientConfig:
      service:
        namespace: "rollguard-system"
        name: rollguard
        port: 443
        path: /validate
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","kube-public","kube-node-lease","rollguard-system"]
    matchConditions:
      - name: labels-change
        expression: |-
          oldObject == null || !has(oldObject.metadata.labels) || !has(object.metadata.labels)
          || object.metadata.labels != oldObject.metadata.labels
