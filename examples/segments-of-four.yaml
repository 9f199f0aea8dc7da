# Each run of four ranks must share a rack, and the whole job a zone.
#
# Both zones have 13 nodes, but those of east hold only two whole segments. The job goes to west.
apiVersion: closeranks.dev/v1alpha1
kind: Topology
metadata: {name: default}
spec:
  levels:
    - {name: zone, nodeLabel: topology.kubernetes.io/zone}
    - {name: rack, nodeLabel: example.com/rack}
---
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: e1-0, labels: &e1 {topology.kubernetes.io/zone: east, example.com/rack: e1}}
    status:
      allocatable: {cpu: 96, memory: 1500Gi, pods: 110, nvidia.com/gpu: 8}
  - {<<: *node, metadata: {name: e1-1, labels: *e1}}
  - {<<: *node, metadata: {name: e1-2, labels: *e1}}
  - {<<: *node, metadata: {name: e1-3, labels: *e1}}
  - {<<: *node, metadata: {name: e1-4, labels: *e1}}
  - {<<: *node, metadata: {name: e1-5, labels: *e1}}
  - {<<: *node, metadata: {name: e1-6, labels: *e1}}
  - {<<: *node, metadata: {name: e2-0, labels: &e2 {topology.kubernetes.io/zone: east, example.com/rack: e2}}}
  - {<<: *node, metadata: {name: e2-1, labels: *e2}}
  - {<<: *node, metadata: {name: e2-2, labels: *e2}}
  - {<<: *node, metadata: {name: e2-3, labels: *e2}}
  - {<<: *node, metadata: {name: e2-4, labels: *e2}}
  - {<<: *node, metadata: {name: e2-5, labels: *e2}}
  - {<<: *node, metadata: {name: w1-0, labels: &w1 {topology.kubernetes.io/zone: west, example.com/rack: w1}}}
  - {<<: *node, metadata: {name: w1-1, labels: *w1}}
  - {<<: *node, metadata: {name: w1-2, labels: *w1}}
  - {<<: *node, metadata: {name: w1-3, labels: *w1}}
  - {<<: *node, metadata: {name: w1-4, labels: *w1}}
  - {<<: *node, metadata: {name: w1-5, labels: *w1}}
  - {<<: *node, metadata: {name: w1-6, labels: *w1}}
  - {<<: *node, metadata: {name: w1-7, labels: *w1}}
  - {<<: *node, metadata: {name: w2-0, labels: &w2 {topology.kubernetes.io/zone: west, example.com/rack: w2}}}
  - {<<: *node, metadata: {name: w2-1, labels: *w2}}
  - {<<: *node, metadata: {name: w2-2, labels: *w2}}
  - {<<: *node, metadata: {name: w2-3, labels: *w2}}
  - {<<: *node, metadata: {name: w2-4, labels: *w2}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    closeranks.dev/required: zone
    closeranks.dev/segments: 4@rack
spec:
  parallelism: 12
  completions: 12
  completionMode: Indexed
  backoffLimitPerIndex: 3
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
