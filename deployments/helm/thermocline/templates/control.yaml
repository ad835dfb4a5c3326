{{- $_ := required "settings.catalog is needed, such as thrift://metastore:9083" .Values.settings.catalog }}
{{- $_ = required "settings.store is needed, such as mysql://thermocline@db:3306/thermocline" .Values.settings.store }}
{{- include "thermocline.deployment" (dict "root" . "name" "control" "fixed" dict
  "args" (list "lineage" "tagger" "invalidator" "--admin-listen=:9200")
  "secrets" (dict "admin-token-file" "admin-token" "read-token-file" "read-token" "daemon-token-file" "daemon-token"
    "events-token-file" "events-token" "store-password-file" "store-password")) }}
