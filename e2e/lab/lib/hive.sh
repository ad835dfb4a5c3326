# shellcheck shell=bash disable=SC2153 # settings.sh sets HIVE_VERSIONS.
# A Hive Metastore on an embedded Derby, with its notification log on. The file
# that sources this one sets MAJOR, Hive's major version, and PORT.

HIVE_VERSION=${HIVE_VERSIONS[MAJOR]}
HIVE=$CACHE/hive-$HIVE_VERSION
HIVE_JAVA=("${JAVA[@]}" -Xmx768m -XX:+UseSerialGC --add-opens=java.base/java.net=ALL-UNNAMED
  -Dlog4j.configurationFile=conf/log4j2.properties -cp "conf:classes:$HIVE/*")

ports() { echo "$PORT"; }

fetch() {
  local jars
  mapfile -t jars < <(sed -E "/^(#|$)/d; s/HIVE$/$HIVE_VERSION/; s/HIVE:/$HIVE_VERSION:/; s/HADOOP$/$HADOOP_VERSION/" \
    "$SOURCE/servers/metastore"{"-$MAJOR",}.jars)
  install_once "$HIVE" from_maven "${jars[@]}"
  fetch_jdk
}

version_settings() {
  case $MAJOR in
    2) echo hive.metastore.event.listeners=SerialListener ;;
    3) echo hive.metastore.transactional.event.listeners=org.apache.hive.hcatalog.listener.DbNotificationListener ;;
    4) echo hive.metastore.transactional.event.listeners=Hive4Listener ;;
  esac
  # The defaults name classes of Hive's query engine.
  ((MAJOR == 2)) || cat <<EOF
metastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy
metastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask
metastore.task.threads.remote=org.apache.hadoop.hive.metastore.events.EventCleanerTask
EOF
}

# configure_hive [NAME=VALUE...] takes further settings.
configure_hive() {
  mkdir -p conf
  hadoop_xml >conf/hive-site.xml <<EOF
javax.jdo.option.ConnectionURL=jdbc:derby:$PWD/derby;create=true
datanucleus.schema.autoCreateAll=true
hive.metastore.schema.verification=false
hive.metastore.warehouse.dir=file://$PWD/warehouse
hive.metastore.server.min.threads=4
$(version_settings)
$(printf '%s\n' "$@")
EOF
  hadoop_xml >conf/core-site.xml <<EOF
hadoop.tmp.dir=$PWD/tmp
# These may read the notification log. A client that declares no user counts as the server's own.
hadoop.proxyuser.$(id -un).hosts=127.0.0.1
hadoop.proxyuser.thermocline.hosts=127.0.0.1
fs.s3.impl=org.apache.hadoop.fs.s3a.S3AFileSystem
fs.s3a.endpoint=http://127.0.0.1:$MINIO_PORT
fs.s3a.endpoint.region=$S3_REGION
fs.s3a.path.style.access=true
fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
fs.s3a.access.key=$S3_KEY
fs.s3a.secret.key=$S3_SECRET
fs.s3a.directory.marker.retention=keep
$(printf '%s\n' "$@" | sed -n '/^hadoop\./p')
EOF
  cat >conf/log4j2.properties <<'EOF'
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1}: %m%n
rootLogger.level=info
rootLogger.appenderRef.out.ref=out
EOF
  local javac=("$JDK/lib/jvm/bin/javac" -proc:none -cp "$HIVE/*" -d classes)
  case $MAJOR in
    2) "${javac[@]}" "$SOURCE/servers/SerialListener.java" ;;
    4) "${javac[@]}" "$SOURCE/servers/Hive4Listener.java" ;;
  esac
  if ((MAJOR > 2)) && [[ ! -d derby ]]; then
    rm -rf new-derby
    "${HIVE_JAVA[@]}" "$SOURCE/servers/SeedDerby.java" new-derby && mv new-derby derby
  fi
}

start() {
  set_up configure_hive
  launch "${HIVE_JAVA[@]}" org.apache.hadoop.hive.metastore.HiveMetaStore -p "$PORT"
}

answers() { probe metastore "127.0.0.1:$PORT"; }
