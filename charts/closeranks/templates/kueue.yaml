{{- if and (get (default dict .Values.settings) "claim-kueue") (not .Values.shadow) }}
{{- $name := printf "%s-kueue" (include "closeranks.name" .) }}
# To pin a claimed pod to its node and lift its gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects: {{- include "closeranks.account" . | nindent 2 }}
{{- end }}
