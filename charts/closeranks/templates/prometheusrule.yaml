{{- if .Values.prometheusRule.enabled }}
{{- $name := include "closeranks.name" . }}
{{- /* The operator names a ServiceMonitor's job after its Service. */}}
{{- $ours := printf "job=%q,namespace=%q" $name .Release.Namespace }}
{{- $group := first (.Files.Get "files/alerts.yaml" | replace "job=\"closeranks\"" $ours | fromYaml).groups }}
{{- $known := list }}
{{- range $group.rules }}
{{- $known = append $known .alert }}
{{- end }}
{{- $without := .Values.prometheusRule.disabled }}
{{- range $without }}
{{- if not (has . $known) }}
{{- fail (printf "prometheusRule.disabled: there is no alert %s; there are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
{{- if lt (include "closeranks.replicas" . | int) 2 }}
{{- $without = append $without "CloseranksNoStandby" }}
{{- end }}
{{- /* What a shadow plans is not so, and nobody should be woken for it. */}}
{{- if .Values.shadow }}
{{- $without = concat $without (without $known "CloseranksNotReady" "CloseranksFailedCheck" "CloseranksSlowDecisions") }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "closeranks.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- range $group.rules }}
        {{- if not (has .alert $without) }}
        {{- $_ := merge .labels (dict "job" $name "namespace" $.Release.Namespace) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
