# The optional node agent: docs/drift.md. It needs Kubernetes 1.32 or later, and the namespace of rbac.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: closeranks-agent
  namespace: closeranks
---
# A role cannot be limited to one annotation of the caller's own Node, so this policy does it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: closeranks-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:closeranks:closeranks-agent'
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - message: an agent may write only to the Node that it runs on
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: an agent may change only the annotation closeranks.dev/host-report
      expression: >-
        object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.before.all(key, key in variables.after)
        && variables.after.all(key, key == 'closeranks.dev/host-report'
          || (key in variables.before && variables.before[key] == variables.after[key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: closeranks-agent
spec:
  policyName: closeranks-agent
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: closeranks-agent
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: closeranks-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: closeranks-agent}
subjects:
  - {kind: ServiceAccount, name: closeranks-agent, namespace: closeranks}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: closeranks-agent
  namespace: closeranks
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: closeranks-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: closeranks-agent}
    spec:
      serviceAccountName: closeranks-agent
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          # Yours: it must hold closeranks and chroot.
          image: closeranks
          # Add --interface with the fabric's interfaces, such as "rdma*,mlx5*", or management switches may count as leaves.
          command: [closeranks, topology, agent, --node, $(NODE), --host-root, /host]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          # The host's tools open its GPUs, its adapters and lldpd's socket.
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - name: host
          hostPath: {path: /, type: Directory}
