# The chart in charts/closeranks with its default values, written by scripts/manifests.sh. See docs/operations.md.
# The image example.invalid/closeranks is a placeholder: put in your own.
apiVersion: v1
kind: Namespace
metadata:
  name: closeranks
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: closeranks
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: closeranks
      app.kubernetes.io/instance: "closeranks"

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: closeranks
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: closeranks
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
data:
  settings.yaml: |
    version: 1
    listen: ":9470"
    lease-name: closeranks
    lease-namespace: "closeranks"
    log-format: "json"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: topologies.closeranks.dev
spec:
  group: closeranks.dev
  names:
    categories:
    - closeranks
    kind: Topology
    plural: topologies
    singular: topology
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.reporting
      name: Reporting
      type: integer
    - jsonPath: .status.driftCount
      name: Drift
      type: integer
    - jsonPath: .status.inDoubt
      name: In-Doubt
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The levels of a cluster's network. Gangs use the Topology called default unless
          they name another.
        properties:
          spec:
            description: The levels of the cluster's network.
            properties:
              avoidNodesInDoubt:
                description: >-
                  Keep nodes that have moved, are miscabled or have a degraded link out of
                  required rules.
                nullable: true
                type: boolean
              cluster:
                description: >-
                  The links between the domains of the widest level, such as those between
                  regions.
                nullable: true
                properties:
                  bandwidth:
                    description: GB/s for each GPU, in each direction.
                    format: double
                    minimum: 0.001
                    nullable: true
                    type: number
                  efficiency:
                    description: The share of the bandwidth that large collectives reach.
                    format: double
                    maximum: 1.0
                    minimum: 0.001
                    nullable: true
                    type: number
                  latency:
                    description: One way, as a duration such as "75ms".
                    nullable: true
                    type: string
                  oversubscription:
                    description: The ratio by which these links carry less than the nodes below them can send.
                    format: double
                    minimum: 1.0
                    nullable: true
                    type: number
                type: object
              levels:
                description: From the widest to the narrowest. The level "host" is always implied last.
                items:
                  properties:
                    bandwidth:
                      description: >-
                        GB/s for each GPU, in each direction, between nodes whose narrowest common
                        domain is of this level.
                      format: double
                      minimum: 0.001
                      nullable: true
                      type: number
                    efficiency:
                      description: The share of the bandwidth that large collectives reach.
                      format: double
                      maximum: 1.0
                      minimum: 0.001
                      nullable: true
                      type: number
                    latency:
                      description: One way between such nodes, as a duration such as "5us" or "75ms".
                      nullable: true
                      type: string
                    link:
                      description: What connects the nodes of one domain.
                      enum:
                      - nvlink
                      - infiniband
                      - roce
                      - efa
                      - ethernet
                      - null
                      nullable: true
                      type: string
                    name:
                      description: "What rules call this level, such as \"rack\". Unset: the node label."
                      nullable: true
                      type: string
                    nodeLabel:
                      description: The node label whose value names a node's domain at this level.
                      minLength: 1
                      type: string
                    oversubscription:
                      description: >-
                        The ratio by which this level's links carry less than the nodes below them can
                        send.
                      format: double
                      minimum: 1.0
                      nullable: true
                      type: number
                    required:
                      description: >-
                        Keep every gang that names no required level of its own inside one domain of
                        this level.
                      nullable: true
                      type: boolean
                    sliceNodes:
                      description: >-
                        How many nodes of each domain make one slice. Its other healthy nodes are
                        spares. One level may have it.
                      format: uint32
                      minimum: 1.0
                      nullable: true
                      type: integer
                  required:
                  - nodeLabel
                  type: object
                maxItems: 16
                type: array
            required:
            - levels
            type: object
          status:
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              drift:
                description: The first 50 of them.
                items:
                  properties:
                    kind:
                      description: moved, unlabelled, miscabled, degraded or odd_size.
                      type: string
                    level:
                      nullable: true
                      type: string
                    message:
                      type: string
                    node:
                      nullable: true
                      type: string
                  required:
                  - kind
                  - message
                  type: object
                type: array
              driftCount:
                description: How many findings there are.
                format: int64
                type: integer
              inDoubt:
                description: The nodes that have moved, are miscabled or have a degraded link.
                format: int64
                type: integer
              levels:
                description: Widest first.
                items:
                  properties:
                    domains:
                      format: int64
                      type: integer
                    name:
                      type: string
                  required:
                  - domains
                  - name
                  type: object
                type: array
              nodes:
                format: int64
                type: integer
              observedGeneration:
                format: int64
                type: integer
              reporting:
                description: The nodes whose agent has made a report.
                format: int64
                type: integer
              state:
                description: InStep, Drifted or Invalid.
                type: string
            required:
            - conditions
            - drift
            - driftCount
            - inDoubt
            - levels
            - nodes
            - observedGeneration
            - reporting
            - state
            type: object
        required:
        - spec
        title: Topology
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: queues.closeranks.dev
spec:
  group: closeranks.dev
  names:
    categories:
    - closeranks
    kind: Queue
    plural: queues
    singular: queue
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .status.gpus.quota
      name: GPU-Quota
      type: integer
    - jsonPath: .status.gpus.limit
      name: Limit
      type: integer
    - jsonPath: .status.gpus.used
      name: Used
      type: integer
    - jsonPath: .status.gpus.borrowed
      name: Borrowed
      priority: 1
      type: integer
    - jsonPath: .status.gpus.wanted
      name: Wanted
      priority: 1
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.problem
      name: Problem
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A team's share of the cluster. Jobs name it in the label closeranks.dev/queue.
        properties:
          spec:
            description: A team's share of the cluster.
            properties:
              disruption:
                description: "What may be done to its jobs that do not say. Unset: the parent's, else preemptible."
                enum:
                - opportunistic
                - preemptible,movable
                - movable,preemptible
                - preemptible
                - movable
                - never
                type: string
              limit:
                additionalProperties:
                  minimum: 0.0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: "Amounts by resource that are never exceeded. Unset: no limit."
                type: object
              maxPriority:
                description: A higher priority counts as this one.
                format: int32
                nullable: true
                type: integer
              maxProtection:
                description: The most protection that its jobs may claim in closeranks.dev/disruption.
                enum:
                - opportunistic
                - preemptible,movable
                - movable,preemptible
                - preemptible
                - movable
                - never
                type: string
              minRuntime:
                description: "How long its jobs run before they may be evicted, such as \"30m\". Unset: the parent's, else no time."
                nullable: true
                type: string
              namespaces:
                description: "The namespaces that may submit to it and to the queues below it. A final * matches any ending. Unset: all."
                items:
                  type: string
                nullable: true
                type: array
              parent:
                description: The queue whose quota and limit this one's use also counts toward.
                nullable: true
                type: string
              quota:
                additionalProperties:
                  minimum: 0.0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: "Guaranteed amounts by resource, which are lent while unused. Unset: 0."
                type: object
              usageHalfLife:
                description: "Makes past use count toward its share, fading by half in this time, such as \"7d\". Unset: the parent's."
                nullable: true
                type: string
              weight:
                description: "Its share of the surplus against its siblings'. Unset: 1."
                format: double
                minimum: 0.0
                nullable: true
                type: number
            type: object
          status:
            description: Written by the scheduler. Amounts and counts include the queues below this one.
            nullable: true
            properties:
              borrowed:
                additionalProperties:
                  type: string
                description: The part of that above its quota.
                type: object
              conditions:
                description: The condition Ready, which says the same.
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              gpus:
                description: The same for accelerators of all kinds together.
                properties:
                  borrowed:
                    format: int64
                    type: integer
                  limit:
                    format: int64
                    nullable: true
                    type: integer
                  quota:
                    format: int64
                    type: integer
                  used:
                    format: int64
                    type: integer
                  wanted:
                    format: int64
                    type: integer
                required:
                - borrowed
                - quota
                - used
                - wanted
                type: object
              history:
                description: Its past use, which a restarted scheduler reads back.
                nullable: true
                properties:
                  at:
                    description: When the means were taken.
                    type: string
                  mean:
                    additionalProperties:
                      format: double
                      type: number
                    description: By resource, with CPU in thousandths of a core.
                    type: object
                  version:
                    description: Of this format.
                    format: int64
                    type: integer
                required:
                - at
                - mean
                - version
                type: object
              observedGeneration:
                format: int64
                type: integer
              problem:
                description: Why it is invalid.
                nullable: true
                type: string
              running:
                format: int64
                type: integer
              state:
                description: Active, or Invalid if its jobs cannot start.
                type: string
              used:
                additionalProperties:
                  type: string
                description: >-
                  What its running jobs hold, of accelerators and of every resource that some
                  quota or limit names.
                type: object
              waiting:
                format: int64
                type: integer
              wanted:
                additionalProperties:
                  type: string
                description: What the minimums of its waiting jobs ask for.
                type: object
            required:
            - borrowed
            - conditions
            - gpus
            - observedGeneration
            - running
            - state
            - used
            - waiting
            - wanted
            type: object
        title: Queue
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: reservations.closeranks.dev
spec:
  group: closeranks.dev
  names:
    categories:
    - closeranks
    kind: Reservation
    plural: reservations
    singular: reservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gang.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.gang.name
      name: Workload
      type: string
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.nodes
      name: Nodes
      type: integer
    - jsonPath: .spec.clearing.victimCount
      name: Victims
      type: integer
    - jsonPath: .spec.reserved.start
      name: Start
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Nodes kept for one waiting gang. Only the scheduler writes these, and it reads
          them when it starts.
        properties:
          spec:
            description: Nodes kept for one waiting gang.
            properties:
              clearing:
                description: Nodes held while victims leave them.
                nullable: true
                properties:
                  members:
                    items:
                      description: Members of one role with consecutive indices.
                      properties:
                        from:
                          description: The index of the first.
                          format: int64
                          type: integer
                        nodes:
                          description: The node of each in turn. "name*8" stands for eight members.
                          items:
                            type: string
                          type: array
                        role:
                          type: string
                      required:
                      - from
                      - nodes
                      - role
                      type: object
                    type: array
                  victimCount:
                    format: int64
                    type: integer
                  victims:
                    items:
                      properties:
                        cause:
                          description: >-
                            priority, quota, opportunistic, overrun, lent, spare, defragment, repair or
                            tighten.
                          type: string
                        gang:
                          properties:
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            uid:
                              description: Its owner's, if it has one.
                              nullable: true
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          type: object
                        pods:
                          description: The UIDs of the pods that are to stop.
                          items:
                            type: string
                          type: array
                        whole:
                          description: If not, it only shrinks.
                          type: boolean
                      required:
                      - cause
                      - gang
                      - pods
                      - whole
                      type: object
                    type: array
                required:
                - members
                - victimCount
                - victims
                type: object
              gang:
                properties:
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  uid:
                    description: Its owner's, if it has one.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                - namespace
                type: object
              nodes:
                description: How many nodes are kept.
                format: int64
                type: integer
              reserved:
                description: Nodes kept as the work on them ends.
                nullable: true
                properties:
                  idledGpuSeconds:
                    description: >-
                      The GPU time that it has kept idle behind work with no known end, in coarse
                      steps.
                    format: int64
                    type: integer
                  lent:
                    description: When the nodes were opened to work that the gang may evict.
                    nullable: true
                    type: string
                  members:
                    items:
                      description: Members of one role with consecutive indices.
                      properties:
                        from:
                          description: The index of the first.
                          format: int64
                          type: integer
                        nodes:
                          description: The node of each in turn. "name*8" stands for eight members.
                          items:
                            type: string
                          type: array
                        role:
                          type: string
                      required:
                      - from
                      - nodes
                      - role
                      type: object
                    type: array
                  since:
                    type: string
                  start:
                    description: When the nodes should be free, if that is known.
                    nullable: true
                    type: string
                required:
                - idledGpuSeconds
                - members
                - since
                type: object
              state:
                description: |-
                  Reserved while it waits for work to end, MakingRoom while its victims leave, Moving while it restarts on the
                  nodes in `clearing`, and Holding while the nodes in `reserved` are kept for pods that are being made again.
                type: string
              version:
                description: Of this format.
                format: int64
                type: integer
            required:
            - gang
            - nodes
            - state
            - version
            type: object
        required:
        - spec
        title: Reservation
        type: object
    served: true
    storage: true


---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: closeranks
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {"apiGroups":[""],"resources":["nodes","namespaces"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","list","watch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["delete"]}
  - {"apiGroups":[""],"resources":["pods/binding","pods/eviction"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
  - {"apiGroups":["closeranks.dev","kai.scheduler"],"resources":["topologies"],"verbs":["list","watch"]}
  - {"apiGroups":["closeranks.dev"],"resources":["queues"],"verbs":["list","watch"]}
  - {"apiGroups":["closeranks.dev"],"resources":["queues/status","topologies/status"],"verbs":["patch"]}
  - {"apiGroups":["closeranks.dev"],"resources":["reservations"],"verbs":["list","watch","create","patch","delete"]}
  - {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.k8s.io"],"resources":["priorityclasses"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["persistentvolumeclaims","persistentvolumes"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["storage.k8s.io"],"resources":["storageclasses","csinodes","csidrivers","csistoragecapacities"],"verbs":["list","watch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceslices","deviceclasses","resourceclaimtemplates"],"verbs":["list","watch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":["resource.k8s.io"],"resources":["resourceclaims/status","resourceclaims/binding"],"verbs":["patch"]}
  - {"apiGroups":["resource.nvidia.com"],"resources":["computedomains"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.run.ai","scheduling.volcano.sh"],"resources":["podgroups","queues"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.x-k8s.io","scheduling.sigs.k8s.io"],"resources":["podgroups"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.k8s.io"],"resources":["workloads","podgroups","compositepodgroups"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduler.grove.io"],"resources":["podgangs"],"verbs":["list","watch"]}
  - {"apiGroups":["topology.volcano.sh"],"resources":["hypernodes"],"verbs":["list","watch"]}
  - {"apiGroups":["kueue.x-k8s.io"],"resources":["topologies","resourceflavors","localqueues","clusterqueues","cohorts","workloadpriorityclasses"],"verbs":["list","watch"]}
  - {"apiGroups":["scheduling.volcano.sh"],"resources":["podgroups","podgroups/status"],"verbs":["patch"]}
  - {"apiGroups":["batch.volcano.sh"],"resources":["jobs"],"verbs":["list","watch"]}
  - {"apiGroups":["batch"],"resources":["cronjobs"],"verbs":["list","watch"]}
  - {"apiGroups":["apps"],"resources":["statefulsets","deployments"],"verbs":["list","watch"]}
  - {"apiGroups":["leaderworkerset.x-k8s.io"],"resources":["leaderworkersets"],"verbs":["list","watch"]}
  - {"apiGroups":["trainer.kubeflow.org"],"resources":["trainingruntimes","clustertrainingruntimes"],"verbs":["list","watch"]}
  - {"apiGroups":["ray.io"],"resources":["rayservices"],"verbs":["list","watch"]}
  - {"apiGroups":["batch"],"resources":["jobs"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["jobset.x-k8s.io"],"resources":["jobsets"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["kubeflow.org"],"resources":["pytorchjobs","mpijobs","tfjobs","jaxjobs","xgboostjobs","paddlejobs","mxjobs"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["trainer.kubeflow.org"],"resources":["trainjobs"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["ray.io"],"resources":["rayclusters","rayjobs"],"verbs":["list","watch","patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: closeranks
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: closeranks
subjects:
  - kind: ServiceAccount
    name: closeranks
    namespace: "closeranks"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: closeranks-lease
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [closeranks], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: closeranks-lease
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: closeranks-lease
subjects:
  - kind: ServiceAccount
    name: closeranks
    namespace: "closeranks"

---
# Metrics and health only. The web dashboard shows every tenant's jobs, so it stays on the pod's loopback.
apiVersion: v1
kind: Service
metadata:
  name: closeranks
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
  ports:
    - {name: metrics, port: 9470, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: closeranks
  namespace: "closeranks"
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  # One pod is always ready. With none unavailable, an old pod could hold the only room that the spread allows a new one.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: closeranks
      app.kubernetes.io/instance: "closeranks"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: closeranks
        app.kubernetes.io/name: closeranks
        app.kubernetes.io/version: 0.1.0
      annotations:
        # Settings are read at start, so a change must replace the pods.
        closeranks.dev/settings-checksum: "bb1be6f11e18ebafe6d1536fd83c2cc52b1dfb763f9aa40ece913078d7550ca4"
    spec:
      serviceAccountName: closeranks
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector:
        kubernetes.io/os: linux
      # Unlike anti-affinity, this lets a rollout, or a cluster of one node, put two on a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: closeranks
              app.kubernetes.io/instance: "closeranks"
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scheduler
          image: "example.invalid/closeranks:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [closeranks]
          args:
            - run
            - --config=/etc/closeranks/settings.yaml
          ports:
            - {name: metrics, containerPort: 9470}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: settings, mountPath: /etc/closeranks, readOnly: true}
      volumes:
        - name: settings
          configMap:
            name: closeranks
---
# A renewal of the Lease must never queue behind a burst of binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: closeranks-lease
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: closeranks
            namespace: "closeranks"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["closeranks"]
---
# As kube-scheduler's: by namespace, so that one tenant's burst does not hold up another's binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: closeranks
  labels:
    app.kubernetes.io/name: closeranks
    app.kubernetes.io/instance: "closeranks"
    app.kubernetes.io/version: "0.1.0"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: closeranks
            namespace: "closeranks"
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
