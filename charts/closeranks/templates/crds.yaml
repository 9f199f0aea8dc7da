{{- /*
Helm never upgrades what is in crds/, so the definitions are templates. Deleting one would delete every Queue, Topology
or Reservation with it, so they are kept.
*/}}
{{- if .Values.crds.enabled }}
{{ .Files.Get "files/crds.yaml" | replace "\nmetadata:\n" "\nmetadata:\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
