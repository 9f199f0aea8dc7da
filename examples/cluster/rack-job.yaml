# Four pods in one rack. Try it on the cluster of `cargo lab`.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    closeranks.dev/required: rack
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    spec:
      schedulerName: closeranks
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {limits: {nvidia.com/gpu: 8}}
