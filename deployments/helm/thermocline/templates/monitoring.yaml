{{- define "thermocline.monitoringMetadata" -}}
name: {{ include "thermocline.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- merge (include "thermocline.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
# Each pod is behind one service that has a port named admin.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "thermocline.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "thermocline.release" . | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      scheme: {{ include "thermocline.adminScheme" . }}
      {{- with .Values.monitoring.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      authorization:
        credentials: {name: {{ include "thermocline.secret" . | quote }}, key: read-token}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "thermocline.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "thermocline.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  thermocline.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
