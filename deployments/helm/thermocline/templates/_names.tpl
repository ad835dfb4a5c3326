{{/* The alerts find their targets by "thermocline" in the job's name, which is a service's. */}}
{{- define "thermocline.name" -}}
{{- $name := contains "thermocline" .Release.Name | ternary .Release.Name (print .Release.Name "-thermocline") }}
{{- if gt (len $name) 46 }}{{ fail (printf "%s is over 46 characters, too long for its pods' labels: shorten the release's name" $name) }}{{ end }}
{{- $name }}
{{- end }}

{{- define "thermocline.secret" -}}
{{ .Values.secret.existing | default (include "thermocline.name" .) }}
{{- end }}

{{- define "thermocline.adminScheme" -}}
{{ hasKey .Values.settings "admin-tls-cert" | ternary "https" "http" }}
{{- end }}

{{- define "thermocline.release" -}}
app.kubernetes.io/name: thermocline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "thermocline.labels" -}}
{{ include "thermocline.release" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* This and the other templates of a component take a dict with the chart's root, and the component's name. */}}
{{- define "thermocline.selector" -}}
{{ include "thermocline.release" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "thermocline.metadata" -}}
name: {{ include "thermocline.name" .root }}-{{ .name }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "thermocline.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .name }}
{{- end }}
