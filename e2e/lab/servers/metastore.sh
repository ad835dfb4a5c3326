# shellcheck shell=bash
# The Hive Metastore on an embedded Derby, with its notification log on.

HIVE=$CACHE/hive-$HIVE_VERSION

ports() { echo "$METASTORE_PORT"; }

fetch() {
  local jars
  mapfile -t jars < <(sed -E "/^(#|$)/d; s/HIVE$/$HIVE_VERSION/; s/HIVE:/$HIVE_VERSION:/; s/HADOOP$/$HADOOP_VERSION/" \
    "$SOURCE/servers/metastore-${HIVE_VERSION%%.*}.jars")
  install_once "$HIVE" from_maven "${jars[@]}"
  fetch_jdk
}

start() {
  mkdir -p conf
  hadoop_xml >conf/hive-site.xml <<EOF
javax.jdo.option.ConnectionURL=jdbc:derby:$PWD/derby;create=true
datanucleus.schema.autoCreateAll=true
hive.metastore.schema.verification=false
hive.metastore.warehouse.dir=file://$PWD/warehouse
hive.metastore.server.min.threads=4
hive.metastore.event.listeners=SerialListener
hadoop.tmp.dir=$PWD/tmp
fs.s3.impl=org.apache.hadoop.fs.s3a.S3AFileSystem
fs.s3a.endpoint=http://127.0.0.1:$MINIO_PORT
fs.s3a.endpoint.region=$S3_REGION
fs.s3a.path.style.access=true
fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
fs.s3a.access.key=$S3_KEY
fs.s3a.secret.key=$S3_SECRET
fs.s3a.directory.marker.retention=keep
EOF
  cat >conf/log4j2.properties <<'EOF'
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1}: %m%n
rootLogger.level=info
rootLogger.appenderRef.out.ref=out
EOF
  set_up "$JDK/lib/jvm/bin/javac" -proc:none -cp "$HIVE/*" -d classes "$SOURCE/servers/SerialListener.java"
  launch "${JAVA[@]}" -Xmx768m -XX:+UseSerialGC --add-opens=java.base/java.net=ALL-UNNAMED \
    -Dlog4j.configurationFile=conf/log4j2.properties -cp "conf:classes:$HIVE/*" \
    org.apache.hadoop.hive.metastore.HiveMetaStore -p "$METASTORE_PORT"
}

answers() { probe metastore "127.0.0.1:$METASTORE_PORT"; }
