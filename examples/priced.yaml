# Two H100 nodes with seven GPUs free each, and three jobs of eight 1-GPU pods that state their layout.
#
# `patient` could start on two nodes, but holds out for one. `sharded` starts as 4 + 4, which is predicted to be faster
# than 7 + 1. `tensor` needs one NVLink domain, so it waits.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: node-a, labels: &h100 {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}
    status:
      allocatable: {cpu: 96, memory: 1500Gi, pods: 110, nvidia.com/gpu: 8}
  - {<<: *node, metadata: {name: node-b, labels: *h100}}
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: busy-node-a}
    spec:
      nodeName: node-a
      containers: &busy [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]
  - {<<: *pod, metadata: {name: busy-node-b}, spec: {nodeName: node-b, containers: *busy}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: patient
  annotations:
    closeranks.dev/parallelism: fsdp=8
    closeranks.dev/wait: 30m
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
  name: sharded
  annotations:
    closeranks.dev/parallelism: fsdp=8
    closeranks.dev/model: llama3-8b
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
  name: tensor
  annotations:
    closeranks.dev/parallelism: tp=8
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
