{{- $name := include "thermocline.name" . }}
{{- $cache := .Values.cache }}
{{- $stateful := eq $cache.kind "StatefulSet" }}
{{- $scheme := include "thermocline.adminScheme" . }}
{{- $nodes := printf "%s-cache-nodes.%s.svc" $name .Release.Namespace }}
{{- if not (or $cache.settings.origin .Values.settings.origin) }}
  {{- $_ := required "cache.settings.origin is needed, such as {lake: s3://lake}" "" }}
{{- end }}

{{- $disks := list }}
{{- range $i, $disk := $cache.disks }}
  {{- /* A folder within the volume, whose root may hold lost+found. */}}
  {{- $disks = append $disks (printf "/var/cache/thermocline/disk-%d/pages:%s" $i $disk.size) }}
{{- end }}
{{- $fixed := dict "disk" $disks "invalidator" (printf "%s://%s-control.%s.svc:9200" $scheme $name .Release.Namespace) }}
{{- if $cache.ring }}{{ $_ := set $fixed "peers" (printf "dns:%s:9100" $nodes) }}{{ end }}

{{- /*
A node tells the invalidator and the proxy the addresses that it listens on, so it listens on the pod's.
The brackets suit IPv4 and IPv6 alike. Its name decides its share of the ring, so it goes with the disks.
*/}}
{{- $args := list "cache" "--listen=[$(POD_IP)]:9100" "--admin-listen=[$(POD_IP)]:9200"
  (printf "--node-name=%s" ($stateful | ternary "$(POD_NAME)" "$(HOST_NAME)")) }}
{{- if eq $scheme "https" }}
  {{- if not $stateful }}{{ fail "admin-tls-cert needs cache.kind StatefulSet: a DaemonSet's pods have no name for a certificate to bear" }}{{ end }}
  {{- $args = append $args (printf "--advertise=https://$(POD_NAME).%s:9200" $nodes) }}
{{- end }}
{{- if hasKey (merge (dict) $cache.settings .Values.settings) "tls-cert" }}
  {{- if $stateful }}
    {{- $args = append $args (printf "--advertise-s3=https://$(POD_NAME).%s:9100" $nodes) }}
  {{- else if .Values.metaproxy.enabled }}
    {{- fail "tls-cert with the proxy needs cache.kind StatefulSet: a DaemonSet's pods have no name for a certificate to bear" }}
  {{- end }}
{{- end }}

{{- $component := dict "root" . "name" "cache" "args" $args "fixed" $fixed "ports" (dict "s3" 9100)
  "secrets" (dict "admin-token-file" "admin-token" "read-token-file" "read-token" "daemon-token-file" "daemon-token"
    "keys-file" "keys.yaml" "peer-secret-file" "peer-secret") }}
{{- include "thermocline.configMap" $component }}
{{- if $stateful }}
---
{{ include "thermocline.disruptionBudget" $component }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ $cache.kind }}
metadata:
  {{- include "thermocline.metadata" $component | nindent 2 }}
spec:
  # Lets the ring settle before the next node restarts.
  minReadySeconds: 15
  {{- if $stateful }}
  replicas: {{ $cache.replicas }}
  serviceName: {{ $name }}-cache-nodes
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    {{- range $i, $disk := $cache.disks }}
    - metadata: {name: disk-{{ $i }}}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $disk.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ required "each of a StatefulSet's cache.disks needs claim" $disk.claim | quote }}}
    {{- end }}
  {{- end }}
  {{- include "thermocline.pods" $component | nindent 2 }}
---
# The ring's members. A node keeps its share only while it is listed, so one that is not ready stays listed.
apiVersion: v1
kind: Service
metadata:
  {{- include "thermocline.metadata" (merge (dict "suffix" "-nodes") $component) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "thermocline.selector" $component | nindent 4 }}
  ports:
    - {name: s3, port: 9100, targetPort: s3}
    - {name: admin, port: 9200, targetPort: admin}
---
# The engines' S3 endpoint: the ready node on their own host, or else any other.
apiVersion: v1
kind: Service
metadata:
  {{- include "thermocline.metadata" $component | nindent 2 }}
spec:
  trafficDistribution: {{ semverCompare ">=1.34.0-0" .Capabilities.KubeVersion.Version | ternary "PreferSameNode" "PreferClose" }}
  selector:
    {{- include "thermocline.selector" $component | nindent 4 }}
  ports:
    - {name: s3, port: 9100, targetPort: s3}
