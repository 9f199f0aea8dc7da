# Two nodes have four GPUs free each, and a third has eight.
#
# The first job states no rule and still takes the whole node, not 4 + 4. The second must have one host, so it waits
# although eight GPUs are free.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: node-a}
    status:
      allocatable: {cpu: 96, memory: 1500Gi, pods: 110, nvidia.com/gpu: 8}
  - {<<: *node, metadata: {name: node-b}}
  - {<<: *node, metadata: {name: node-c}}
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: busy-node-a}
    spec:
      nodeName: node-a
      containers: &busy [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]
  - {<<: *pod, metadata: {name: busy-node-b}, spec: {nodeName: node-b, containers: *busy}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: first
spec:
  parallelism: 8
  completions: 8
  completionMode: Indexed
  backoffLimitPerIndex: 3
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: second
  annotations:
    closeranks.dev/required: host
spec:
  parallelism: 8
  completions: 8
  completionMode: Indexed
  backoffLimitPerIndex: 3
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 1}}
