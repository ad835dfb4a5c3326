{{- if .Values.gateway.enabled }}
{{- $settings := mergeOverwrite (deepCopy .Values.settings) (deepCopy .Values.gateway.settings) }}
{{- if not $settings.backend }}{{ fail "gateway.settings.backend is needed" }}{{ end }}
{{- $results := get $settings "result-cache" | lower }}
{{- if eq $results "memory" }}{{ fail "gateway.settings.result-cache must be a Redis, since two gateways run during an upgrade" }}{{ end }}
{{- if and (gt (int .Values.gateway.replicas) 1) (not $settings.redis) (not $results) }}
  {{- fail "gateway.settings.redis is needed for more than one replica" }}
{{- end }}
{{- /* The coordinators ask who is calling. The admin address still asks for its own tokens. */}}
{{- include "thermocline.deployment" (dict "root" . "name" "gateway" "ports" (dict "queries" 8080)
  "args" (list "gateway" "--admin-listen=:9200")
  "fixed" (dict "gateway-listen" ":8080" "allow-unauthenticated" true)
  "secrets" (dict "admin-token-file" "admin-token" "read-token-file" "read-token" "store-password-file" "store-password")) }}
{{- end }}
