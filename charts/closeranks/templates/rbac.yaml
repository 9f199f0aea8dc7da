{{- $name := include "closeranks.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "closeranks.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
rules:
  {{- range concat (.Files.Get "files/scheduler-rules.yaml" | fromYamlArray) .Values.rbac.extraRules }}
  {{- $verbs := list }}
  {{- range .verbs }}
  {{- if or (not $.Values.shadow) (has . (list "get" "list" "watch")) }}
  {{- $verbs = append $verbs . }}
  {{- else if eq . "*" }}
  {{- $verbs = concat $verbs (list "get" "list" "watch") }}
  {{- end }}
  {{- end }}
  {{- if $verbs }}
  - {{ merge (dict "verbs" $verbs) . | toJson }}
  {{- end }}
  {{- end }}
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
{{- if not .Values.shadow }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-lease
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-lease
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-lease
subjects: {{- include "closeranks.account" . | nindent 2 }}
{{- end }}
