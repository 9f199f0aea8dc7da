# A serving replica of unlike roles that starts whole, in one zone, or not at all.
#
# Each of two prefill Jobs needs two nodes in one rack, and the decode Job three. Racks of three and four nodes hold
# that in just one way. The router needs no GPU.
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
  - {<<: *node, metadata: {name: e2-0, labels: &e2 {topology.kubernetes.io/zone: east, example.com/rack: e2}}}
  - {<<: *node, metadata: {name: e2-1, labels: *e2}}
  - {<<: *node, metadata: {name: e2-2, labels: *e2}}
  - {<<: *node, metadata: {name: e2-3, labels: *e2}}
  - {<<: *node, metadata: {name: w1-0, labels: &w1 {topology.kubernetes.io/zone: west, example.com/rack: w1}}}
  - {<<: *node, metadata: {name: w1-1, labels: *w1}}
  - {<<: *node, metadata: {name: w1-2, labels: *w1}}
  - {<<: *node, metadata: {name: w1-3, labels: *w1}}
  - {<<: *node, metadata: {name: w1-4, labels: *w1}}
  - {<<: *node, metadata: {name: w1-5, labels: *w1}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: serve
  annotations:
    closeranks.dev/required: zone
spec:
  replicatedJobs:
    - name: router
      replicas: 1
      template:
        spec:
          parallelism: 1
          completions: 1
          template:
            spec:
              schedulerName: closeranks
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/server:1
                  resources: {requests: {cpu: 2}}
    - name: prefill
      replicas: 2
      template:
        metadata:
          annotations:
            closeranks.dev/required: rack
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              schedulerName: closeranks
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/server:1
                  resources: {limits: {nvidia.com/gpu: 8}}
    - name: decode
      replicas: 1
      template:
        metadata:
          annotations:
            closeranks.dev/required: rack
        spec:
          parallelism: 3
          completions: 3
          template:
            spec:
              schedulerName: closeranks
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/server:1
                  resources: {limits: {nvidia.com/gpu: 8}}
