# shellcheck shell=bash
# Alluxio: master, worker, job master, job worker and REST proxy in one JVM. Its data lasts until it stops.
#
#   /                 a writable folder
#   /lake             the folder .lab/alluxio/lake, read-only
#   /scratch/inner    the folder .lab/alluxio/inner, read-only
#   /scratch          the folder .lab/alluxio/scratch, writable
#   /hdfs             the lab's HDFS, read-only (not in alluxio-oldest)

ALLUXIO_VERSION=${ALLUXIO_VERSION:-2.9.3}
ALLUXIO=$CACHE/alluxio-$ALLUXIO_VERSION
# Alluxio 2 supports Java 8 and 11.
ALLUXIO_JDK_VERSION=11.0.30
ALLUXIO_JDK=$CACHE/openjdk-$ALLUXIO_JDK_VERSION
ALLUXIO_PORT=${ALLUXIO_PORT:-$((PORT_BASE + 40))}

ports() { seq -s ' ' "$ALLUXIO_PORT" $((ALLUXIO_PORT + 10)); }

fetch() {
  local jars jdk
  install_once "$ALLUXIO_JDK" from_conda "openjdk=$ALLUXIO_JDK_VERSION" &
  jdk=$!
  mapfile -t jars < <(sed -E "/^(#|$)/d; s/ALLUXIO$/$ALLUXIO_VERSION/; s/HADOOP$/$HADOOP_VERSION/" \
    "$SOURCE/servers/alluxio.jars" | grep -Fvx org.alluxio:alluxio-underfs-hdfs:2.9.0) # That one is not published.
  install_once "$ALLUXIO" from_maven "${jars[@]}"
  wait "$jdk"
}

start() {
  rm -rf journal blocks
  mkdir -p conf journal blocks root lake inner scratch
  cat >conf/alluxio-site.properties <<EOF
alluxio.master.hostname=127.0.0.1
alluxio.worker.hostname=127.0.0.1
alluxio.job.master.hostname=127.0.0.1
alluxio.job.worker.hostname=127.0.0.1
alluxio.user.hostname=127.0.0.1
alluxio.master.rpc.port=$ALLUXIO_PORT
alluxio.master.web.port=$((ALLUXIO_PORT + 1))
alluxio.proxy.web.port=$((ALLUXIO_PORT + 2))
alluxio.job.master.web.port=$((ALLUXIO_PORT + 3))
alluxio.job.master.rpc.port=$((ALLUXIO_PORT + 4))
alluxio.worker.rpc.port=$((ALLUXIO_PORT + 5))
alluxio.worker.web.port=$((ALLUXIO_PORT + 6))
alluxio.job.worker.rpc.port=$((ALLUXIO_PORT + 7))
alluxio.job.worker.data.port=$((ALLUXIO_PORT + 8))
alluxio.job.worker.web.port=$((ALLUXIO_PORT + 9))
alluxio.master.update.check.enabled=false
alluxio.user.metrics.collection.enabled=false
alluxio.web.ui.enabled=false
alluxio.master.journal.type=NOOP
alluxio.master.journal.folder=$PWD/journal
alluxio.master.metastore=HEAP
alluxio.master.mount.table.root.ufs=$PWD/root
alluxio.master.worker.connect.wait.time=0s
alluxio.security.authorization.permission.enabled=false
alluxio.worker.tieredstore.level0.alias=SSD
alluxio.worker.tieredstore.level0.dirs.mediumtype=SSD
alluxio.worker.tieredstore.level0.dirs.path=$PWD/blocks
alluxio.worker.tieredstore.level0.dirs.quota=1GB
alluxio.worker.block.heartbeat.interval=200ms
alluxio.job.master.worker.heartbeat.interval=100ms
alluxio.user.block.size.bytes.default=1MB
alluxio.user.short.circuit.enabled=false
EOF
  cat >conf/log4j2.properties <<'EOF'
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1}: %m%n
rootLogger.level=info
rootLogger.appenderRef.out.ref=out
EOF
  launch "${JAVA[@]/#"$JDK"/$ALLUXIO_JDK}" -Xmx768m -XX:+UseSerialGC "-Dalluxio.home=$PWD" -cp "conf:$ALLUXIO/*" \
    "$SOURCE/servers/Alluxio.java" "$PWD" "hdfs://127.0.0.1:$HDFS_PORT/" $((ALLUXIO_PORT + 10))
}

# The proxy starts last.
answers() { probe http "http://127.0.0.1:$((ALLUXIO_PORT + 2))/api/v1/proxy/info"; }

# The keys begin with the server's name: ALLUXIO_PROXY, ALLUXIO_OLDEST_PROXY.
settings() {
  local key=${SERVER^^}
  key=${key//-/_}
  echo "$key=alluxio://127.0.0.1:$ALLUXIO_PORT"
  echo "${key}_MASTER=http://127.0.0.1:$((ALLUXIO_PORT + 1))"
  echo "${key}_PROXY=http://127.0.0.1:$((ALLUXIO_PORT + 2))"
  echo "${key}_JOB_MASTER=http://127.0.0.1:$((ALLUXIO_PORT + 3))"
  echo "${key}_MUTE_PROXY=http://127.0.0.1:$((ALLUXIO_PORT + 10))"
  echo "${key}_FOLDER=$STATE/$SERVER"
}
