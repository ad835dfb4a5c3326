{{- $name := include "thermocline.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "thermocline.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if not .Values.secret.existing }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- if not .Values.secret.clientKeys }}{{ $_ := required "secret.clientKeys is needed, or secret.existing" "" }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "thermocline.labels" . | nindent 4 }}
data:
  {{- range list "admin-token" "read-token" "daemon-token" "events-token" "peer-secret" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 43 | b64enc) | quote }}
  {{- end }}
  store-password: {{ required "secret.storePassword is needed, or secret.existing" .Values.secret.storePassword | b64enc | quote }}
  keys.yaml: {{ toYaml .Values.secret.clientKeys | b64enc | quote }}
{{- end }}
