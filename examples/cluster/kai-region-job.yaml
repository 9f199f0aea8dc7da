# A Job written for KAI Scheduler, unchanged. Its two pods start together in one region, or wait and say why.
# Try it on the cluster of `cargo lab`, which serves the name kai-scheduler.
apiVersion: batch/v1
kind: Job
metadata:
  name: kai-region
  labels:
    kai.scheduler/queue: default-queue
  annotations:
    kai.scheduler/topology: cluster-topology
    kai.scheduler/topology-required-placement: topology.kubernetes.io/region
    kai.scheduler/batch-min-member: "2"
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
