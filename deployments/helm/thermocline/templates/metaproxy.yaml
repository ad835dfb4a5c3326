{{- if .Values.metaproxy.enabled }}
{{- $plain := int .Values.metaproxy.plainPort }}
{{- $ports := dict (print "thrift-" $plain) $plain }}
{{- $listeners := list }}
{{- range $cluster, $port := .Values.metaproxy.clusters }}
  {{- $name := print "thrift-" (int $port) }}
  {{- if hasKey $ports $name }}{{ fail (printf "metaproxy: the port %d is given twice" (int $port)) }}{{ end }}
  {{- $_ := set $ports $name (int $port) }}
  {{- $listeners = append $listeners (printf "%s=:%d" $cluster (int $port)) }}
{{- end }}
{{- /* Thrift has no tokens. The admin address still asks for its own. */}}
{{- include "thermocline.deployment" (dict "root" . "name" "metaproxy" "ports" $ports
  "args" (list "metaproxy" "--admin-listen=:9200")
  "fixed" (dict "metaproxy-listen" $listeners "metaproxy-plain-listen" (printf ":%d" $plain) "allow-unauthenticated" true)
  "secrets" (dict "admin-token-file" "admin-token" "read-token-file" "read-token" "store-password-file" "store-password")) }}
{{- end }}
