# Six NVL72 racks in two blocks, and a morning's jobs. `closeranks demo -o wide` shows this file.
apiVersion: closeranks.dev/v1alpha1
kind: Topology
metadata: {name: default}
spec:
  levels:
    - {name: block, nodeLabel: example.com/block}
    - {name: rack, nodeLabel: nvidia.com/gpu.clique, link: nvlink}
---
# Two expert-parallel groups of 64 GPUs, each on one NVLink domain.
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  creationTimestamp: 2026-01-01T09:00:00Z
  annotations:
    closeranks.dev/required: block
    closeranks.dev/segments: 16@rack
spec:
  parallelism: 32
  completions: 32
  completionMode: Indexed
  backoffLimitPerIndex: 3
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 4}}
---
# Prefill and decode start together.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: serve
  creationTimestamp: 2026-01-01T09:01:00Z
  annotations:
    closeranks.dev/required: block
spec:
  replicatedJobs:
    - name: prefill
      replicas: 2
      template:
        metadata:
          annotations:
            closeranks.dev/required: rack
        spec:
          parallelism: 4
          completions: 4
          template:
            spec:
              schedulerName: closeranks
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/server:1
                  resources: {limits: {nvidia.com/gpu: 4}}
    - name: decode
      replicas: 1
      template:
        metadata:
          annotations:
            closeranks.dev/required: rack
        spec:
          parallelism: 12
          backoffLimit: 36
          completions: 12
          template:
            spec:
              schedulerName: closeranks
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/server:1
                  resources: {limits: {nvidia.com/gpu: 4}}
---
# No rule: it still gets one rack, the tightest that holds it.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  creationTimestamp: 2026-01-01T09:02:00Z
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
          resources: {limits: {nvidia.com/gpu: 4}}
---
# Enough nodes are free, but not in one rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  creationTimestamp: 2026-01-01T09:03:00Z
  annotations:
    closeranks.dev/required: rack
spec:
  parallelism: 16
  completions: 16
  completionMode: Indexed
  backoffLimitPerIndex: 3
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 4}}
---
# A single pod fills a gap and leaves whole nodes whole.
apiVersion: batch/v1
kind: Job
metadata:
  name: notebook
  creationTimestamp: 2026-01-01T09:04:00Z
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 1}}
---
# These do not talk to each other, so they take what is left over.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  creationTimestamp: 2026-01-01T09:05:00Z
  annotations:
    closeranks.dev/preferred: none
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 2}}
---
# The nodes, of which five are cordoned, and the work of other schedulers.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: r1-00, labels: &r1 {example.com/block: b1, nvidia.com/gpu.clique: r1}}
    status:
      allocatable: {cpu: 140, memory: 900Gi, pods: 110, nvidia.com/gpu: 4}
  - {<<: *node, metadata: {name: r1-01, labels: *r1}}
  - {<<: *node, metadata: {name: r1-02, labels: *r1}}
  - {<<: *node, metadata: {name: r1-03, labels: *r1}}
  - {<<: *node, metadata: {name: r1-04, labels: *r1}}
  - {<<: *node, metadata: {name: r1-05, labels: *r1}}
  - {<<: *node, metadata: {name: r1-06, labels: *r1}}
  - {<<: *node, metadata: {name: r1-07, labels: *r1}, spec: {unschedulable: true}}
  - {<<: *node, metadata: {name: r1-08, labels: *r1}}
  - {<<: *node, metadata: {name: r1-09, labels: *r1}}
  - {<<: *node, metadata: {name: r1-10, labels: *r1}}
  - {<<: *node, metadata: {name: r1-11, labels: *r1}}
  - {<<: *node, metadata: {name: r1-12, labels: *r1}}
  - {<<: *node, metadata: {name: r1-13, labels: *r1}}
  - {<<: *node, metadata: {name: r1-14, labels: *r1}}
  - {<<: *node, metadata: {name: r1-15, labels: *r1}}
  - {<<: *node, metadata: {name: r1-16, labels: *r1}}
  - {<<: *node, metadata: {name: r1-17, labels: *r1}}
  - {<<: *node, metadata: {name: r2-00, labels: &r2 {example.com/block: b1, nvidia.com/gpu.clique: r2}}}
  - {<<: *node, metadata: {name: r2-01, labels: *r2}}
  - {<<: *node, metadata: {name: r2-02, labels: *r2}}
  - {<<: *node, metadata: {name: r2-03, labels: *r2}}
  - {<<: *node, metadata: {name: r2-04, labels: *r2}}
  - {<<: *node, metadata: {name: r2-05, labels: *r2}}
  - {<<: *node, metadata: {name: r2-06, labels: *r2}}
  - {<<: *node, metadata: {name: r2-07, labels: *r2}}
  - {<<: *node, metadata: {name: r2-08, labels: *r2}}
  - {<<: *node, metadata: {name: r2-09, labels: *r2}}
  - {<<: *node, metadata: {name: r2-10, labels: *r2}}
  - {<<: *node, metadata: {name: r2-11, labels: *r2}}
  - {<<: *node, metadata: {name: r2-12, labels: *r2}}
  - {<<: *node, metadata: {name: r2-13, labels: *r2}}
  - {<<: *node, metadata: {name: r2-14, labels: *r2}}
  - {<<: *node, metadata: {name: r2-15, labels: *r2}}
  - {<<: *node, metadata: {name: r2-16, labels: *r2}}
  - {<<: *node, metadata: {name: r2-17, labels: *r2}}
  - {<<: *node, metadata: {name: r3-00, labels: &r3 {example.com/block: b1, nvidia.com/gpu.clique: r3}}}
  - {<<: *node, metadata: {name: r3-01, labels: *r3}}
  - {<<: *node, metadata: {name: r3-02, labels: *r3}, spec: {unschedulable: true}}
  - {<<: *node, metadata: {name: r3-03, labels: *r3}}
  - {<<: *node, metadata: {name: r3-04, labels: *r3}}
  - {<<: *node, metadata: {name: r3-05, labels: *r3}}
  - {<<: *node, metadata: {name: r3-06, labels: *r3}}
  - {<<: *node, metadata: {name: r3-07, labels: *r3}}
  - {<<: *node, metadata: {name: r3-08, labels: *r3}}
  - {<<: *node, metadata: {name: r3-09, labels: *r3}}
  - {<<: *node, metadata: {name: r3-10, labels: *r3}}
  - {<<: *node, metadata: {name: r3-11, labels: *r3}, spec: {unschedulable: true}}
  - {<<: *node, metadata: {name: r3-12, labels: *r3}, spec: {unschedulable: true}}
  - {<<: *node, metadata: {name: r3-13, labels: *r3}}
  - {<<: *node, metadata: {name: r3-14, labels: *r3}}
  - {<<: *node, metadata: {name: r3-15, labels: *r3}}
  - {<<: *node, metadata: {name: r3-16, labels: *r3}}
  - {<<: *node, metadata: {name: r3-17, labels: *r3}}
  - {<<: *node, metadata: {name: r4-00, labels: &r4 {example.com/block: b2, nvidia.com/gpu.clique: r4}}}
  - {<<: *node, metadata: {name: r4-01, labels: *r4}}
  - {<<: *node, metadata: {name: r4-02, labels: *r4}}
  - {<<: *node, metadata: {name: r4-03, labels: *r4}}
  - {<<: *node, metadata: {name: r4-04, labels: *r4}}
  - {<<: *node, metadata: {name: r4-05, labels: *r4}}
  - {<<: *node, metadata: {name: r4-06, labels: *r4}}
  - {<<: *node, metadata: {name: r4-07, labels: *r4}}
  - {<<: *node, metadata: {name: r4-08, labels: *r4}}
  - {<<: *node, metadata: {name: r4-09, labels: *r4}}
  - {<<: *node, metadata: {name: r4-10, labels: *r4}}
  - {<<: *node, metadata: {name: r4-11, labels: *r4}}
  - {<<: *node, metadata: {name: r4-12, labels: *r4}}
  - {<<: *node, metadata: {name: r4-13, labels: *r4}}
  - {<<: *node, metadata: {name: r4-14, labels: *r4}}
  - {<<: *node, metadata: {name: r4-15, labels: *r4}}
  - {<<: *node, metadata: {name: r4-16, labels: *r4}}
  - {<<: *node, metadata: {name: r4-17, labels: *r4}}
  - {<<: *node, metadata: {name: r5-00, labels: &r5 {example.com/block: b2, nvidia.com/gpu.clique: r5}}}
  - {<<: *node, metadata: {name: r5-01, labels: *r5}}
  - {<<: *node, metadata: {name: r5-02, labels: *r5}}
  - {<<: *node, metadata: {name: r5-03, labels: *r5}}
  - {<<: *node, metadata: {name: r5-04, labels: *r5}}
  - {<<: *node, metadata: {name: r5-05, labels: *r5}}
  - {<<: *node, metadata: {name: r5-06, labels: *r5}}
  - {<<: *node, metadata: {name: r5-07, labels: *r5}}
  - {<<: *node, metadata: {name: r5-08, labels: *r5}}
  - {<<: *node, metadata: {name: r5-09, labels: *r5}}
  - {<<: *node, metadata: {name: r5-10, labels: *r5}}
  - {<<: *node, metadata: {name: r5-11, labels: *r5}}
  - {<<: *node, metadata: {name: r5-12, labels: *r5}}
  - {<<: *node, metadata: {name: r5-13, labels: *r5}}
  - {<<: *node, metadata: {name: r5-14, labels: *r5}}
  - {<<: *node, metadata: {name: r5-15, labels: *r5}}
  - {<<: *node, metadata: {name: r5-16, labels: *r5}, spec: {unschedulable: true}}
  - {<<: *node, metadata: {name: r5-17, labels: *r5}}
  - {<<: *node, metadata: {name: r6-00, labels: &r6 {example.com/block: b2, nvidia.com/gpu.clique: r6}}}
  - {<<: *node, metadata: {name: r6-01, labels: *r6}}
  - {<<: *node, metadata: {name: r6-02, labels: *r6}}
  - {<<: *node, metadata: {name: r6-03, labels: *r6}}
  - {<<: *node, metadata: {name: r6-04, labels: *r6}}
  - {<<: *node, metadata: {name: r6-05, labels: *r6}}
  - {<<: *node, metadata: {name: r6-06, labels: *r6}}
  - {<<: *node, metadata: {name: r6-07, labels: *r6}}
  - {<<: *node, metadata: {name: r6-08, labels: *r6}}
  - {<<: *node, metadata: {name: r6-09, labels: *r6}}
  - {<<: *node, metadata: {name: r6-10, labels: *r6}}
  - {<<: *node, metadata: {name: r6-11, labels: *r6}}
  - {<<: *node, metadata: {name: r6-12, labels: *r6}}
  - {<<: *node, metadata: {name: r6-13, labels: *r6}}
  - {<<: *node, metadata: {name: r6-14, labels: *r6}}
  - {<<: *node, metadata: {name: r6-15, labels: *r6}}
  - {<<: *node, metadata: {name: r6-16, labels: *r6}}
  - {<<: *node, metadata: {name: r6-17, labels: *r6}}
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: busy-r3-00}
    spec:
      nodeName: r3-00
      containers: &busy [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]
  - {<<: *pod, metadata: {name: busy-r3-01}, spec: {nodeName: r3-01, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r3-03}, spec: {nodeName: r3-03, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r4-00}, spec: {nodeName: r4-00, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r4-01}, spec: {nodeName: r4-01, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r4-02}, spec: {nodeName: r4-02, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r4-03}, spec: {nodeName: r4-03, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r4-04}, spec: {nodeName: r4-04, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-00}, spec: {nodeName: r5-00, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-01}, spec: {nodeName: r5-01, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-02}, spec: {nodeName: r5-02, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-03}, spec: {nodeName: r5-03, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-04}, spec: {nodeName: r5-04, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-05}, spec: {nodeName: r5-05, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-06}, spec: {nodeName: r5-06, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r5-07}, spec: {nodeName: r5-07, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-00}, spec: {nodeName: r6-00, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-01}, spec: {nodeName: r6-01, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-02}, spec: {nodeName: r6-02, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-03}, spec: {nodeName: r6-03, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-04}, spec: {nodeName: r6-04, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-05}, spec: {nodeName: r6-05, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r6-06}, spec: {nodeName: r6-06, containers: *busy}}
  - {<<: *pod, metadata: {name: busy-r3-04}, spec: {nodeName: r3-04, containers: &half [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}}
  - {<<: *pod, metadata: {name: busy-r6-07}, spec: {nodeName: r6-07, containers: *half}}
  - {<<: *pod, metadata: {name: busy-r6-08}, spec: {nodeName: r6-08, containers: *half}}
