# The rules of the ClusterRole in deploy/viewer.yaml. A test keeps the two equal.
- {apiGroups: [""], resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
- {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [list]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs, tfjobs, jaxjobs, xgboostjobs, paddlejobs, mxjobs], verbs: [list]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainingruntimes, clustertrainingruntimes], verbs: [list]}
- {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: [list]}
- {apiGroups: [closeranks.dev], resources: [topologies, queues, reservations], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses, workloads, podgroups, compositepodgroups], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities], verbs: [list]}
- apiGroups: [resource.k8s.io]
  resources: [resourceslices, deviceclasses, resourceclaims, resourceclaimtemplates]
  verbs: [list]
- {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [list]}
- {apiGroups: [kai.scheduler], resources: [topologies], verbs: [list]}
- {apiGroups: [scheduling.run.ai, scheduling.volcano.sh], resources: [podgroups, queues], verbs: [list]}
- {apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io], resources: [podgroups], verbs: [list]}
- {apiGroups: [scheduler.grove.io], resources: [podgangs], verbs: [list]}
- {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [list]}
- {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list]}
- apiGroups: [kueue.x-k8s.io]
  resources: [topologies, resourceflavors, localqueues, clusterqueues, cohorts, workloadpriorityclasses]
  verbs: [list]
