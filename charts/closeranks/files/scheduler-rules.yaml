# The rules of the ClusterRole in deploy/rbac.yaml. A test keeps the two equal.
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
# Only for an unready pod on a failed node that a disruption budget would keep there for ever. Never by force.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
- {apiGroups: [closeranks.dev, kai.scheduler], resources: [topologies], verbs: [list, watch]}
- {apiGroups: [closeranks.dev], resources: [queues], verbs: [list, watch]}
- {apiGroups: [closeranks.dev], resources: [queues/status, topologies/status], verbs: [patch]}
- {apiGroups: [closeranks.dev], resources: [reservations], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch, patch]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses, resourceclaimtemplates], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [patch]}
- {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [list, watch]}
# Other schedulers' groups, queues and topologies.
- {apiGroups: [scheduling.run.ai, scheduling.volcano.sh], resources: [podgroups, queues], verbs: [list, watch]}
- {apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io], resources: [podgroups], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [workloads, podgroups, compositepodgroups], verbs: [list, watch]}
- {apiGroups: [scheduler.grove.io], resources: [podgangs], verbs: [list, watch]}
- {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list, watch]}
- apiGroups: [kueue.x-k8s.io]
  resources: [topologies, resourceflavors, localqueues, clusterqueues, cohorts, workloadpriorityclasses]
  verbs: [list, watch]
# Volcano's controller makes no pods until their group is marked Inqueue.
- {apiGroups: [scheduling.volcano.sh], resources: [podgroups, podgroups/status], verbs: [patch]}
- {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [batch], resources: [cronjobs], verbs: [list, watch]}
- {apiGroups: [apps], resources: [statefulsets, deployments], verbs: [list, watch]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes, clustertrainingruntimes], verbs: [list, watch]}
- {apiGroups: [ray.io], resources: [rayservices], verbs: [list, watch]}
# An owner is patched only to suspend and resume a gang that is preempted, is moved or cannot be completed.
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch, patch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch, patch]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs, tfjobs, jaxjobs, xgboostjobs, paddlejobs, mxjobs], verbs: [list, watch, patch]}
- {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, watch, patch]}
- {apiGroups: [ray.io], resources: [rayclusters, rayjobs], verbs: [list, watch, patch]}
