# shellcheck shell=bash
# Trino, with the catalogs tpch, hive, cached, iceberg, hudi, proxied and proxied_plain.

TRINO=$CACHE/trino-$TRINO_VERSION

ports() { echo "$TRINO_PORT"; }

fetch() {
  install_once "$TRINO" from_conda --no-deps "trino-server=$TRINO_VERSION"
  fetch_jdk
}

start() {
  local home=$TRINO/opt/trino-server plugin
  rm -rf plugin
  mkdir -p etc/catalog plugin/hive/hdfs
  # Each further plugin would lengthen the start.
  for plugin in iceberg hudi tpch http-event-listener; do ln -s "$home/plugin/$plugin" plugin/; done
  ln -s "$home"/plugin/hive/*.jar plugin/hive/
  # Trino ships Alluxio's client, but not in the folder that it loads file systems from.
  ln -s "$home"/plugin/hive/{hdfs/*,alluxio-shaded-client-*}.jar plugin/hive/hdfs/
  cat >etc/config.properties <<EOF
node.environment=lab
node.id=lab
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=$TRINO_PORT
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:$TRINO_PORT
plugin.dir=$PWD/plugin
EOF
  cat >etc/event-listener.properties <<EOF
event-listener.name=http
http-event-listener.connect-ingest-uri=http://127.0.0.1:$RELAY_PORT/events
http-event-listener.log-completed=true
http-event-listener.connect-retry-count=20
http-event-listener.connect-retry-delay=1s
http-event-listener.connect-max-delay=10s
EOF
  echo connector.name=tpch >etc/catalog/tpch.properties
  hive_catalog "$MINIO_PORT" >etc/catalog/hive.properties
  hive_catalog "$CACHE_PORT" >etc/catalog/cached.properties
  proxied_catalog $((PORT_BASE + 70)) >etc/catalog/proxied.properties
  proxied_catalog $((PORT_BASE + 71)) >etc/catalog/proxied_plain.properties
  cat >etc/aliases.json <<EOF
{"mappings": [
  {"prefix": "s3://hot-hdfs/", "endpoint": "http://127.0.0.1:$((PORT_BASE + 72))", "accessKey": "$S3_KEY", "secretKey": "$S3_SECRET"},
  {"prefix": "s3://hot-lake/", "endpoint": "http://127.0.0.1:$((PORT_BASE + 72))", "accessKey": "$S3_KEY", "secretKey": "$S3_SECRET"},
  {"accessKey": "$S3_KEY", "secretKey": "$S3_SECRET"}]}
EOF
  for plugin in iceberg hudi; do
    { echo "connector.name=$plugin"; hive_catalog "$CACHE_PORT" | grep -E '^hive\.(s3\.|metastore\.uri)'; } >"etc/catalog/$plugin.properties"
  done
  # Trino's launcher would need Python, only to build this line.
  launch "${JAVA[@]}" -Xmx2g -XX:+UseG1GC -XX:ReservedCodeCacheSize=256m -Djdk.attach.allowAttachSelf=true \
    -Dalluxio.user.metrics.collection.enabled=false -Dalluxio.master.update.check.enabled=false \
    -Dalluxio.user.hostname=127.0.0.1 -Dalluxio.user.short.circuit.enabled=false \
    -Dconfig=etc/config.properties -cp "$home/lib/*" io.trino.server.TrinoServer
}

# hive_catalog PORT [METASTORE_PORT] prints a catalog that finds S3 at PORT. It remembers no
# listing and no metadata, so that whatever is stale in a test is our doing.
hive_catalog() {
  cat <<EOF
connector.name=hive
hive.metastore.uri=thrift://127.0.0.1:${2:-$METASTORE_PORT}
hive.metastore-timeout=2m
hive.metastore-cache-ttl=0s
hive.metastore-stats-cache-ttl=0s
hive.file-status-cache-expire-time=0s
hive.security=allow-all
hive.storage-format=PARQUET
hive.non-managed-table-writes-enabled=true
hive.max-partitions-per-writers=2000
# The default, in /tmp, belongs to whichever user ran a lab first.
hive.temporary-staging-directory-path=$PWD/staging
hive.s3.endpoint=http://127.0.0.1:$1
hive.s3.region=$S3_REGION
hive.s3.path-style-access=true
hive.s3.ssl.enabled=false
hive.s3.aws-access-key=$S3_KEY
hive.s3.aws-secret-key=$S3_SECRET
EOF
}

# proxied_catalog PORT prints a catalog that expects a metastore proxy at PORT. It finds the
# buckets hot-hdfs and hot-lake at a cache node, and all others at MinIO.
proxied_catalog() {
  hive_catalog "$MINIO_PORT" "$1"
  cat <<EOF
hive.s3.security-mapping.config-file=$PWD/etc/aliases.json
hive.s3.max-client-retries=1
hive.s3.max-error-retries=1
hive.metastore.thrift.client.max-retries=1
EOF
}

answers() { probe trino "http://127.0.0.1:$TRINO_PORT"; }

prepare() { probe schema "http://127.0.0.1:$TRINO_PORT"; }
