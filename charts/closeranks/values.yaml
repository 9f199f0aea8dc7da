image:
  # Required: where you pushed the image that the Containerfile builds.
  repository: ""
  # Unset: the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# The flags of `closeranks run`, by their long names: a list for a flag that repeats, true for a switch.
#   scheduler-name: [closeranks, kai-scheduler]
#   reserve-after: 30m
#   claim-kueue: true        # This also grants the right to patch pods.
settings:
  log-format: json

# The text of a file for `--kinds`: give it with `--set-file kinds=FILE`, and add the rights to rbac.extraRules.
kinds: ""

# Plan and report for the pods that settings.scheduler-name names, and write nothing. One replica runs, and its role
# can only read.
shadow: false

# One leads, and the others stand by.
replicas: 2
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 2Gi}
# system-cluster-critical is best, where your cluster allows it outside kube-system.
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

crds:
  # They are upgraded with the release, and kept when it is uninstalled. Only one release in a cluster may have them.
  enabled: true

rbac:
  # More rules for the scheduler's ClusterRole. A shadow gets only their reading verbs.
  extraRules: []

# Puts the scheduler's requests at the priority of kube-scheduler's, apart from those of other service accounts.
flowSchema:
  enabled: true

# A ClusterRole for users of `why`, `status`, `audit` and `--live`. It shows every namespace's pod specs.
viewer:
  enabled: false
  # Who has it, such as {kind: Group, name: researchers}.
  subjects: []

# A privileged DaemonSet that reports each node's cabling. It needs Kubernetes 1.32.
agent:
  enabled: false
  # More flags of `closeranks topology agent`, such as [--interface, "rdma*,mlx5*"].
  args: []
  nodeSelector: {nvidia.com/gpu.present: "true"}
  tolerations:
    - operator: Exists
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

# These two need the Prometheus operator's definitions. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out.
  disabled: []

# A ConfigMap with the dashboard, for Grafana's sidecar to find.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
