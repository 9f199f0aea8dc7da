{{/* The release `closeranks` gets the names that the files in deploy/ use. */}}
{{- define "closeranks.name" -}}
{{- ternary .Release.Name (printf "%s-closeranks" .Release.Name) (contains "closeranks" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "closeranks.selector" -}}
app.kubernetes.io/name: closeranks
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "closeranks.labels" -}}
{{ include "closeranks.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
{{- end }}

{{/* The metadata of an object in the release's namespace that has the release's name. */}}
{{- define "closeranks.metadata" -}}
name: {{ include "closeranks.name" . }}
namespace: {{ quote .Release.Namespace }}
labels: {{- include "closeranks.labels" . | nindent 2 }}
{{- end }}

{{- define "closeranks.account" -}}
- kind: ServiceAccount
  name: {{ include "closeranks.name" . }}
  namespace: {{ quote .Release.Namespace }}
{{- end }}

{{- define "closeranks.image" -}}
{{- $repository := required "set image.repository to where you pushed the image that the Containerfile builds" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{- printf "%s@%s" $repository .Values.image.digest | quote -}}
{{- else -}}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote -}}
{{- end -}}
{{- end }}

{{- define "closeranks.pullSecrets" -}}
imagePullSecrets: [{{ range $at, $name := .Values.image.pullSecrets }}{{ if $at }}, {{ end }}{{ dict "name" $name | toJson }}{{ end }}]
{{- end }}

{{/* Shadows take no lease, so a second one would only report everything twice. */}}
{{- define "closeranks.replicas" -}}
{{- ternary (min 1 .Values.replicas) (int64 .Values.replicas) .Values.shadow -}}
{{- end }}

{{/* The ConfigMap's files. */}}
{{- define "closeranks.files" -}}
settings.yaml: |
  version: 1
  listen: ":9470"
  {{- if .Values.shadow }}
  shadow: true
  {{- else }}
  lease-name: {{ include "closeranks.name" . }}
  lease-namespace: {{ quote .Release.Namespace }}
  {{- end }}
  {{- range $key, $value := .Values.settings }}
  {{- if and (eq $key "claim-kueue") (kindIs "bool" $value) }}
  {{ $key }}: {{ ternary (list "*") (list) $value | toJson }}
  {{- else if not (kindIs "invalid" $value) }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- with .Values.kinds }}
kinds.yaml: {{ toJson . }}
{{- end }}
{{- end }}
