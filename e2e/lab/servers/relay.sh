# shellcheck shell=bash
# The lab's own relay: Trino's events go to Kafka, MinIO's audit entries to a file.

ports() { echo "$RELAY_PORT"; }

fetch() { :; } # It is built with the lab's other tools.

start() {
  launch "$STATE/bin/relay" -listen "127.0.0.1:$RELAY_PORT" -audit-log "$S3_AUDIT_LOG" \
    -kafka "127.0.0.1:$KAFKA_PORT" -topic "$KAFKA_TOPIC" -max-bytes "$MAX_EVENT_BYTES"
}

answers() { probe http "http://127.0.0.1:$RELAY_PORT/healthz"; }
