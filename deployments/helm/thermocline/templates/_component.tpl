{{/*
A component's dict also has:
  args      what follows "serve"
  fixed     the settings that the chart decides
  secrets   the keys of the Secret that it may read, by their settings
  ports     its ports besides the admin address, by name
*/}}
{{- define "thermocline.settings" -}}
{{- $own := (index .root.Values .name).settings }}
{{- $settings := mergeOverwrite (deepCopy .root.Values.settings) (deepCopy $own) }}
{{- if hasKey $own "admin-tls-cert" }}
  {{- if not (hasKey .root.Values.settings "admin-tls-cert") }}{{ fail "admin-tls-cert belongs in settings, since all admin addresses speak TLS or none" }}{{ end }}
{{- end }}
{{- $fixed := deepCopy .fixed }}
{{- range $setting, $key := .secrets }}
  {{- $_ := set $fixed $setting (print "/etc/thermocline/secret/" $key) }}
{{- end }}
{{- range concat (keys $fixed) (list "admin-listen" "listen" "node-name" "advertise" "advertise-s3") }}
  {{- if hasKey $settings . }}{{ fail (printf "the chart sets %s itself: take it out of the settings" .) }}{{ end }}
{{- end }}
{{- if eq .name "cache" }}{{ $_ := unset $settings "store" }}{{ end }}
{{- toYaml (merge $fixed $settings) }}
{{- end }}

{{- define "thermocline.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thermocline.metadata" . | nindent 2 }}
data:
  thermocline.yaml: |
    {{- include "thermocline.settings" . | nindent 4 }}
{{- end }}

{{- define "thermocline.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "thermocline.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "thermocline.selector" . | nindent 6 }}
{{- end }}

{{- define "thermocline.deployment" -}}
{{ include "thermocline.configMap" . }}
---
{{ include "thermocline.disruptionBudget" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "thermocline.metadata" . | nindent 2 }}
spec:
  replicas: {{ (index .root.Values .name).replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- include "thermocline.pods" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "thermocline.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "thermocline.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 9200, targetPort: admin}
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}
