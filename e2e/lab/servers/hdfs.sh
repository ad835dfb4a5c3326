# shellcheck shell=bash
# HDFS: a NameNode and a DataNode in one JVM, open to every user.

HADOOP=$CACHE/hadoop-$HADOOP_VERSION

ports() { echo "$HDFS_PORT"; }

fetch() {
  install_once "$HADOOP" from_maven "org.apache.hadoop:hadoop-client-"{api,runtime,minicluster}":$HADOOP_VERSION" \
    +org.slf4j:slf4j-reload4j:1.7.36 commons-logging:commons-logging:1.1.3
  fetch_jdk
}

start() {
  mkdir -p conf
  hadoop_xml >conf/hdfs-site.xml <<EOF
fs.defaultFS=hdfs://127.0.0.1:$HDFS_PORT
hadoop.tmp.dir=$PWD/data
dfs.replication=1
dfs.permissions.enabled=false
dfs.namenode.safemode.extension=0
dfs.namenode.http-address=127.0.0.1:0
dfs.datanode.hostname=127.0.0.1
dfs.datanode.address=127.0.0.1:0
dfs.datanode.http.address=127.0.0.1:0
dfs.datanode.ipc.address=127.0.0.1:0
EOF
  hadoop_logging >conf/log4j.properties
  launch "${JAVA[@]}" -Xmx512m -XX:+UseSerialGC -cp "conf:$HADOOP/*" "$SOURCE/servers/Hdfs.java"
}

answers() { probe hdfs "127.0.0.1:$HDFS_PORT"; }
