# Iowa and Seoul have three nodes each. There is no Topology, so the level `region` comes from the nodes' labels.
#
# Two pairs fit, one in each region. That leaves one node in each, and the third pair
# waits rather than train across the Pacific.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: iowa-0, labels: &iowa {topology.kubernetes.io/region: iowa}}
    status:
      allocatable: {cpu: 96, memory: 1500Gi, pods: 110, nvidia.com/gpu: 8}
  - {<<: *node, metadata: {name: iowa-1, labels: *iowa}}
  - {<<: *node, metadata: {name: iowa-2, labels: *iowa}}
  - {<<: *node, metadata: {name: seoul-0, labels: &seoul {topology.kubernetes.io/region: seoul}}}
  - {<<: *node, metadata: {name: seoul-1, labels: *seoul}}
  - {<<: *node, metadata: {name: seoul-2, labels: *seoul}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pair-1
  annotations:
    closeranks.dev/required: region
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pair-2
  annotations:
    closeranks.dev/required: region
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pair-3
  annotations:
    closeranks.dev/required: region
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
