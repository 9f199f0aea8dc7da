{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "closeranks.name" . }}-grafana
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "closeranks.labels" . | fromYaml) .Values.grafanaDashboard.labels | toYaml | nindent 4 }}
data:
  closeranks.json: | {{- .Files.Get "files/grafana.json" | nindent 4 }}
{{- end }}
