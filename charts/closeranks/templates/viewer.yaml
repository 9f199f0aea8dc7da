{{- if .Values.viewer.enabled }}
{{- $name := printf "%s-viewer" (include "closeranks.name" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "closeranks.labels" . | nindent 4 }}
rules:
  {{- range .Files.Get "files/viewer-rules.yaml" | fromYamlArray }}
  - {{ toJson . }}
  {{- end }}
{{- with .Values.viewer.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "closeranks.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
