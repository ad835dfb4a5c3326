# shellcheck shell=bash
# MinIO, with the bucket "lake".

MINIO=$CACHE/minio-$MINIO_VERSION

ports() { echo "$MINIO_PORT"; }

fetch() { install_once "$MINIO" from_conda "minio-server=$MINIO_VERSION"; }

start() {
  mkdir -p data/lake # MinIO takes the folder for a bucket.
  launch env -i HOME="$PWD" MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
    MINIO_ROOT_USER="$S3_KEY" MINIO_ROOT_PASSWORD="$S3_SECRET" MINIO_SCANNER_SPEED=slowest \
    MINIO_AUDIT_WEBHOOK_ENABLE=on MINIO_AUDIT_WEBHOOK_ENDPOINT="http://127.0.0.1:$RELAY_PORT/audit" \
    "$MINIO/bin/minio" server --address "127.0.0.1:$MINIO_PORT" data
}

answers() { probe http "http://127.0.0.1:$MINIO_PORT/minio/health/cluster"; }
