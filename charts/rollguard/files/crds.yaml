---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: upgradeorders.rollguard.dev
spec:
  group: rollguard.dev
  names:
    categories:
    - rollguard
    kind: UpgradeOrder
    plural: upgradeorders
    singular: upgradeorder
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.whenEarly
      name: When early
      type: string
    - jsonPath: .status.instanceCount
      name: Instances
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].status
      name: Stalled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Mismatch")].reason
      name: Mismatch
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The order in which an application's components may change version, in one
          namespace.
        properties:
          spec:
            description: The order in which an application's components may change version.
            properties:
              clientsWait:
                description: >-
                  Whether helm --wait, kubectl rollout status and Argo CD wait for the whole
                  upgrade, soaks included.
                type: boolean
              componentLabel:
                default: app.kubernetes.io/component
                description: The label whose values the stages list.
                type: string
              instanceLabel:
                default: app.kubernetes.io/instance
                description: Each value of this label is ordered on its own.
                type: string
              selector:
                description: "Picks the members: Deployments, StatefulSets, DaemonSets and Jobs, by their own labels, then their pod template's."
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              settle:
                default: 5s
                description: >-
                  Under Hold, how long to wait in case the same upgrade also changes another
                  stage. It applies only where versions cannot show that, as under Independent
                  coupling. Under clientsWait, also how long a complete upgrade keeps its clients waiting.
                type: string
              stages:
                description: The stages, first to last.
                items:
                  properties:
                    components:
                      description: Values of the component label. These components move together.
                      items:
                        type: string
                      type: array
                    required:
                      description: >-
                        Whether later stages wait when this one has no members. By default it is
                        skipped. Stating this, true or false, also ends the warning about components that no
                        workload has.
                      type: boolean
                    soak:
                      description: How long the stage must stay complete before the next may start, such as 30s.
                      nullable: true
                      type: string
                    until:
                      description: How far the stage must get before the next may start. The default is Ready.
                      enum:
                      - Ready
                      - Started
                      type: string
                  required:
                  - components
                  type: object
                type: array
              stallAfter:
                default: 10m
                description: How long an upgrade may go without progress before it is reported as stalled.
                type: string
              suspend:
                description: "Whether to stop: no member starts a new version. What is rolling goes on, and a return stays allowed."
                type: boolean
              trigger:
                description: >-
                  Version, the default, orders the changes of a member's version. Template also
                  orders every other change of its pod template.
                enum:
                - Version
                - Template
                type: string
              versions:
                default:
                  coupling: Lockstep
                  downgrade: Reverse
                description: Where versions are read, and which moves between them are legal.
                properties:
                  coupling:
                    default: Lockstep
                    description: >-
                      Lockstep when all components share one version line, Independent when each has
                      its own.
                    enum:
                    - Lockstep
                    - Independent
                    type: string
                  denied:
                    description: Moves that are never admitted.
                    items:
                      properties:
                        from:
                          description: The running version, or a series such as 2.4. The default is any.
                          nullable: true
                          type: string
                        to:
                          description: The requested version, or a series.
                          type: string
                      required:
                      - to
                      type: object
                    type: array
                  downgrade:
                    default: Reverse
                    description: Reverse runs a downgrade from the last stage to the first. Deny refuses it.
                    enum:
                    - Reverse
                    - Deny
                    type: string
                  image:
                    description: >-
                      Read the version from the container whose image repository ends with this. By
                      default it is the pod's default container, or else the first.
                    nullable: true
                    type: string
                  maxStep:
                    description: >-
                      Minor forbids skipping a minor version, Major a major one. The default is no
                      limit.
                    enum:
                    - Minor
                    - Major
                    type: string
                  stayWithin:
                    description: >-
                      Major forbids leaving the running major version, Minor the running minor one.
                      The default is no limit.
                    enum:
                    - Minor
                    - Major
                    type: string
                  waypoints:
                    description: Versions that an upgrade must pass through.
                    items:
                      properties:
                        before:
                          description: This version and later ones are only reached from `reach` or later.
                          type: string
                        reach:
                          description: The version to run first.
                          type: string
                      required:
                      - before
                      - reach
                      type: object
                    type: array
                type: object
              whenEarly:
                default: Deny
                description: What happens to a change that comes before its turn.
                enum:
                - Deny
                - Hold
                - Warn
                type: string
            required:
            - selector
            - stages
            type: object
          status:
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready, Reconciling and Stalled; Suspended while the order is, and Mismatch
                  while it does not fit its workloads.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              instanceCount:
                description: How many instances the order has, listed or not.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              instances:
                description: "A bounded list of instances: stalled ones first, then those in progress."
                items:
                  properties:
                    lastChangeTime:
                      description: >-
                        When a member's requested version last changed, or under the trigger Template
                        its held template.
                      format: date-time
                      nullable: true
                      type: string
                    lastProgressTime:
                      description: When any member last moved.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    name:
                      description: The value of the instance label; empty for members that lack it.
                      type: string
                    namespace:
                      type: string
                    phase:
                      description: Complete, Progressing or Stalled.
                      type: string
                    reason:
                      description: The cause of the phase in one word, such as Holding or PodFailing.
                      type: string
                    stages:
                      items:
                        properties:
                          components:
                            items:
                              type: string
                            type: array
                          members:
                            items:
                              properties:
                                desired:
                                  format: int32
                                  type: integer
                                kind:
                                  type: string
                                lastProgressTime:
                                  description: "While it rolls: when it last advanced. Its stall is measured from here."
                                  format: date-time
                                  nullable: true
                                  type: string
                                name:
                                  type: string
                                onDelete:
                                  description: >-
                                    True when a StatefulSet or a DaemonSet has the strategy OnDelete, and not by a
                                    hold.
                                  nullable: true
                                  type: boolean
                                partition:
                                  description: A StatefulSet's partition, when it is above zero and not a hold.
                                  format: int32
                                  nullable: true
                                  type: integer
                                paused:
                                  description: True when a Deployment is paused, and not by a hold.
                                  nullable: true
                                  type: boolean
                                ready:
                                  format: int32
                                  type: integer
                                revision:
                                  description: "While it rolls: the revision of its template."
                                  nullable: true
                                  type: string
                                running:
                                  description: The other versions that its pods run.
                                  items:
                                    type: string
                                  type: array
                                scaling:
                                  description: >-
                                    True when it has completed this version, and rolls only because its replica
                                    count changed.
                                  nullable: true
                                  type: boolean
                                soakStartTime:
                                  description: "While it soaks: when that began."
                                  format: date-time
                                  nullable: true
                                  type: string
                                state:
                                  description: Failed, Rolling, Held, Soaking, Behind or Complete.
                                  type: string
                                template:
                                  description: "While it is held under the trigger Template: a hash of the template that waits."
                                  nullable: true
                                  type: string
                                updated:
                                  format: int32
                                  type: integer
                                version:
                                  description: The version that its template asks for.
                                  type: string
                              required:
                              - desired
                              - kind
                              - name
                              - ready
                              - state
                              - updated
                              - version
                              type: object
                            type: array
                          state:
                            description: The state of its least advanced member, or Missing or Skipped if it has none.
                            type: string
                          waitingFor:
                            description: What a held or lagging stage waits for.
                            nullable: true
                            type: string
                        required:
                        - components
                        - state
                        type: object
                      type: array
                  required:
                  - message
                  - name
                  - namespace
                  - phase
                  - reason
                  - stages
                  type: object
                type: array
              observedGeneration:
                description: The generation of the order that this status describes.
                format: int64
                nullable: true
                type: integer
              remembered:
                description: Completed versions that the cluster's objects no longer show.
                items:
                  properties:
                    component:
                      type: string
                    foreign:
                      description: True when no container matched `versions.image`.
                      nullable: true
                      type: boolean
                    instance:
                      type: string
                    kind:
                      type: string
                    name:
                      description: Empty for Jobs, whose names change from run to run.
                      type: string
                    namespace:
                      type: string
                    orphaned:
                      description: True when the workload was deleted, and its pods were left running.
                      nullable: true
                      type: boolean
                    previousVersions:
                      description: "For Jobs whose tags have no order, such as commit hashes: the last versions that ran before this one."
                      items:
                        type: string
                      type: array
                    repository:
                      type: string
                    startTime:
                      description: "For Jobs: when the last one to succeed with this version was created."
                      format: date-time
                      nullable: true
                      type: string
                    time:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    version:
                      type: string
                  required:
                  - component
                  - instance
                  - kind
                  - name
                  - namespace
                  - repository
                  - time
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        title: UpgradeOrder
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterupgradeorders.rollguard.dev
spec:
  group: rollguard.dev
  names:
    categories:
    - rollguard
    kind: ClusterUpgradeOrder
    plural: clusterupgradeorders
    singular: clusterupgradeorder
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.whenEarly
      name: When early
      type: string
    - jsonPath: .status.instanceCount
      name: Instances
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Stalled")].status
      name: Stalled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Mismatch")].reason
      name: Mismatch
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The order in which an application's components may change version, in many
          namespaces.
        properties:
          spec:
            description: An UpgradeOrder for many namespaces. Each namespace is ordered on its own.
            properties:
              clientsWait:
                description: >-
                  Whether helm --wait, kubectl rollout status and Argo CD wait for the whole
                  upgrade, soaks included.
                type: boolean
              componentLabel:
                default: app.kubernetes.io/component
                description: The label whose values the stages list.
                type: string
              instanceLabel:
                default: app.kubernetes.io/instance
                description: Each value of this label is ordered on its own.
                type: string
              namespaceSelector:
                description: Picks the namespaces. The default is all of them.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              selector:
                description: "Picks the members: Deployments, StatefulSets, DaemonSets and Jobs, by their own labels, then their pod template's."
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              settle:
                default: 5s
                description: >-
                  Under Hold, how long to wait in case the same upgrade also changes another
                  stage. It applies only where versions cannot show that, as under Independent
                  coupling. Under clientsWait, also how long a complete upgrade keeps its clients waiting.
                type: string
              stages:
                description: The stages, first to last.
                items:
                  properties:
                    components:
                      description: Values of the component label. These components move together.
                      items:
                        type: string
                      type: array
                    required:
                      description: >-
                        Whether later stages wait when this one has no members. By default it is
                        skipped. Stating this, true or false, also ends the warning about components that no
                        workload has.
                      type: boolean
                    soak:
                      description: How long the stage must stay complete before the next may start, such as 30s.
                      nullable: true
                      type: string
                    until:
                      description: How far the stage must get before the next may start. The default is Ready.
                      enum:
                      - Ready
                      - Started
                      type: string
                  required:
                  - components
                  type: object
                type: array
              stallAfter:
                default: 10m
                description: How long an upgrade may go without progress before it is reported as stalled.
                type: string
              suspend:
                description: "Whether to stop: no member starts a new version. What is rolling goes on, and a return stays allowed."
                type: boolean
              trigger:
                description: >-
                  Version, the default, orders the changes of a member's version. Template also
                  orders every other change of its pod template.
                enum:
                - Version
                - Template
                type: string
              versions:
                default:
                  coupling: Lockstep
                  downgrade: Reverse
                description: Where versions are read, and which moves between them are legal.
                properties:
                  coupling:
                    default: Lockstep
                    description: >-
                      Lockstep when all components share one version line, Independent when each has
                      its own.
                    enum:
                    - Lockstep
                    - Independent
                    type: string
                  denied:
                    description: Moves that are never admitted.
                    items:
                      properties:
                        from:
                          description: The running version, or a series such as 2.4. The default is any.
                          nullable: true
                          type: string
                        to:
                          description: The requested version, or a series.
                          type: string
                      required:
                      - to
                      type: object
                    type: array
                  downgrade:
                    default: Reverse
                    description: Reverse runs a downgrade from the last stage to the first. Deny refuses it.
                    enum:
                    - Reverse
                    - Deny
                    type: string
                  image:
                    description: >-
                      Read the version from the container whose image repository ends with this. By
                      default it is the pod's default container, or else the first.
                    nullable: true
                    type: string
                  maxStep:
                    description: >-
                      Minor forbids skipping a minor version, Major a major one. The default is no
                      limit.
                    enum:
                    - Minor
                    - Major
                    type: string
                  stayWithin:
                    description: >-
                      Major forbids leaving the running major version, Minor the running minor one.
                      The default is no limit.
                    enum:
                    - Minor
                    - Major
                    type: string
                  waypoints:
                    description: Versions that an upgrade must pass through.
                    items:
                      properties:
                        before:
                          description: This version and later ones are only reached from `reach` or later.
                          type: string
                        reach:
                          description: The version to run first.
                          type: string
                      required:
                      - before
                      - reach
                      type: object
                    type: array
                type: object
              whenEarly:
                default: Deny
                description: What happens to a change that comes before its turn.
                enum:
                - Deny
                - Hold
                - Warn
                type: string
            required:
            - selector
            - stages
            type: object
          status:
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready, Reconciling and Stalled; Suspended while the order is, and Mismatch
                  while it does not fit its workloads.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              instanceCount:
                description: How many instances the order has, listed or not.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              instances:
                description: "A bounded list of instances: stalled ones first, then those in progress."
                items:
                  properties:
                    lastChangeTime:
                      description: >-
                        When a member's requested version last changed, or under the trigger Template
                        its held template.
                      format: date-time
                      nullable: true
                      type: string
                    lastProgressTime:
                      description: When any member last moved.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    name:
                      description: The value of the instance label; empty for members that lack it.
                      type: string
                    namespace:
                      type: string
                    phase:
                      description: Complete, Progressing or Stalled.
                      type: string
                    reason:
                      description: The cause of the phase in one word, such as Holding or PodFailing.
                      type: string
                    stages:
                      items:
                        properties:
                          components:
                            items:
                              type: string
                            type: array
                          members:
                            items:
                              properties:
                                desired:
                                  format: int32
                                  type: integer
                                kind:
                                  type: string
                                lastProgressTime:
                                  description: "While it rolls: when it last advanced. Its stall is measured from here."
                                  format: date-time
                                  nullable: true
                                  type: string
                                name:
                                  type: string
                                onDelete:
                                  description: >-
                                    True when a StatefulSet or a DaemonSet has the strategy OnDelete, and not by a
                                    hold.
                                  nullable: true
                                  type: boolean
                                partition:
                                  description: A StatefulSet's partition, when it is above zero and not a hold.
                                  format: int32
                                  nullable: true
                                  type: integer
                                paused:
                                  description: True when a Deployment is paused, and not by a hold.
                                  nullable: true
                                  type: boolean
                                ready:
                                  format: int32
                                  type: integer
                                revision:
                                  description: "While it rolls: the revision of its template."
                                  nullable: true
                                  type: string
                                running:
                                  description: The other versions that its pods run.
                                  items:
                                    type: string
                                  type: array
                                scaling:
                                  description: >-
                                    True when it has completed this version, and rolls only because its replica
                                    count changed.
                                  nullable: true
                                  type: boolean
                                soakStartTime:
                                  description: "While it soaks: when that began."
                                  format: date-time
                                  nullable: true
                                  type: string
                                state:
                                  description: Failed, Rolling, Held, Soaking, Behind or Complete.
                                  type: string
                                template:
                                  description: "While it is held under the trigger Template: a hash of the template that waits."
                                  nullable: true
                                  type: string
                                updated:
                                  format: int32
                                  type: integer
                                version:
                                  description: The version that its template asks for.
                                  type: string
                              required:
                              - desired
                              - kind
                              - name
                              - ready
                              - state
                              - updated
                              - version
                              type: object
                            type: array
                          state:
                            description: The state of its least advanced member, or Missing or Skipped if it has none.
                            type: string
                          waitingFor:
                            description: What a held or lagging stage waits for.
                            nullable: true
                            type: string
                        required:
                        - components
                        - state
                        type: object
                      type: array
                  required:
                  - message
                  - name
                  - namespace
                  - phase
                  - reason
                  - stages
                  type: object
                type: array
              observedGeneration:
                description: The generation of the order that this status describes.
                format: int64
                nullable: true
                type: integer
              remembered:
                description: Completed versions that the cluster's objects no longer show.
                items:
                  properties:
                    component:
                      type: string
                    foreign:
                      description: True when no container matched `versions.image`.
                      nullable: true
                      type: boolean
                    instance:
                      type: string
                    kind:
                      type: string
                    name:
                      description: Empty for Jobs, whose names change from run to run.
                      type: string
                    namespace:
                      type: string
                    orphaned:
                      description: True when the workload was deleted, and its pods were left running.
                      nullable: true
                      type: boolean
                    previousVersions:
                      description: "For Jobs whose tags have no order, such as commit hashes: the last versions that ran before this one."
                      items:
                        type: string
                      type: array
                    repository:
                      type: string
                    startTime:
                      description: "For Jobs: when the last one to succeed with this version was created."
                      format: date-time
                      nullable: true
                      type: string
                    time:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    version:
                      type: string
                  required:
                  - component
                  - instance
                  - kind
                  - name
                  - namespace
                  - repository
                  - time
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ClusterUpgradeOrder
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remedyjournals.rollguard.dev
spec:
  group: rollguard.dev
  names:
    categories:
    - rollguard
    kind: RemedyJournal
    plural: remedyjournals
    singular: remedyjournal
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.remedies
      name: Remedies
      type: string
    - jsonPath: .spec.phase
      name: Phase
      type: string
    - jsonPath: .spec.blocked
      name: Blocked
      type: boolean
    - jsonPath: .spec.startTime
      name: Age
      type: date
    - jsonPath: .spec.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The journal of a remedy that is under way.
        properties:
          spec:
            description: >-
              How far a remedy has come. Only rollguard writes it, and it deletes it at the
              end.
            properties:
              blocked:
                default: false
                description: The remedy cannot go on until something changes. It is tried again.
                type: boolean
              earlierUid:
                description: >-
                  The UID that an earlier remedy replaced, if this one began before that had
                  finished.
                type: string
              kind:
                description: The workload's kind.
                type: string
              message:
                description: What the remedy waits for, or why it is blocked.
                type: string
              name:
                description: The workload's name.
                type: string
              object:
                description: The replaced object as it was last stored, in JSON.
                type: string
              phase:
                description: Preparing, Deleting, Creating or Finishing.
                type: string
              remedies:
                description: The remedies that are applied.
                items:
                  type: string
                type: array
              replacesPods:
                description: >-
                  The pods must be replaced even if their template stays, for a new DNS name or
                  other volumes.
                type: boolean
              rollsPods:
                description: The new workload has pods to roll.
                type: boolean
              selectors:
                description: The selectors that its pods and revisions may match.
                items:
                  type: string
                type: array
              startTime:
                description: When the remedy began.
                format: date-time
                type: string
              uid:
                description: The UID of the object that is replaced.
                type: string
            required:
            - kind
            - name
            - phase
            - remedies
            - startTime
            - uid
            type: object
        required:
        - spec
        title: RemedyJournal
        type: object
    served: true
    storage: true
