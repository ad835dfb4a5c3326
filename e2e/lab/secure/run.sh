#!/usr/bin/env bash
# Runs a Kerberized HDFS with two NameNodes and a key server in the current
# folder, until standard input ends. lab.StartSecureHDFS drives it.
#
# shellcheck source-path=SCRIPTDIR/..
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
source "$SOURCE/lib/settings.sh"
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"
source "$SOURCE/lib/java.sh"
source "$SOURCE/lib/kerberos.sh"

# The key server does not run on the shaded jars that the lab's plain HDFS uses.
HADOOP=$CACHE/hadoop-kms-$HADOOP_VERSION
SERVER="the secure HDFS"

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
ports() { echo "$KDC_PORT" "$KMS_PORT" "${NAMENODE_PORTS[@]}"; }

fetch() {
  fetch_kdc
  install_once "$HADOOP" from_maven "+org.apache.hadoop:hadoop-"{common,hdfs,hdfs-client,kms}":$HADOOP_VERSION"
  fetch_jdk
}

configure_hadoop() {
  # The daemons insist on web pages, which the jars leave out.
  mkdir -p edits conf/webapps/{hdfs,datanode,static}
  hadoop_logging | tee conf/kms-log4j.properties >conf/log4j.properties
  hadoop_xml >conf/core-site.xml <<EOF
fs.defaultFS=hdfs://secure
hadoop.tmp.dir=$PWD/data
hadoop.security.authentication=kerberos
hadoop.rpc.protection=privacy
hadoop.security.key.provider.path=kms://http@localhost:$KMS_PORT/kms
fs.viewfs.mounttable.lake.link./sales=hdfs://secure/mounted/one
fs.viewfs.mounttable.lake.link./archive/sales=hdfs://secure/mounted/two
fs.viewfs.mounttable.lake.link./logs/web=hdfs://secure/mounted/three
fs.viewfs.mounttable.lake.linkFallback=hdfs://secure/mounted/rest
EOF
  hadoop_xml >conf/hdfs-site.xml <<EOF
dfs.nameservices=secure
dfs.ha.namenodes.secure=nn1,nn2
dfs.namenode.rpc-address.secure.nn1=localhost:${NAMENODE_PORTS[0]}
dfs.namenode.rpc-address.secure.nn2=localhost:${NAMENODE_PORTS[1]}
dfs.namenode.http-address.secure.nn1=localhost:0
dfs.namenode.http-address.secure.nn2=localhost:0
dfs.namenode.shared.edits.dir=file://$PWD/edits
dfs.client.failover.proxy.provider.secure=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
dfs.ha.fencing.methods=shell(true)
# Checkpoints would need the NameNodes' HTTP ports to be known.
dfs.ha.standby.checkpoints=false
dfs.namenode.kerberos.principal=hdfs/_HOST@$REALM
dfs.namenode.keytab.file=$PWD/servers.keytab
dfs.datanode.kerberos.principal=hdfs/localhost@$REALM
dfs.datanode.keytab.file=$PWD/servers.keytab
dfs.web.authentication.kerberos.principal=HTTP/localhost@$REALM
dfs.block.access.token.enable=true
dfs.data.transfer.protection=privacy
dfs.encrypt.data.transfer.cipher.suites=AES/CTR/NoPadding
# Spares the web pages a certificate.
ignore.secure.ports.for.testing=true
dfs.blocksize=1048576
dfs.heartbeat.interval=1
dfs.namenode.safemode.extension=0
dfs.namenode.redundancy.considerLoad=false
dfs.namenode.resource.du.reserved=0
dfs.datanode.hostname=localhost
dfs.datanode.address=127.0.0.1:0
dfs.datanode.http.address=127.0.0.1:0
dfs.datanode.ipc.address=127.0.0.1:0
EOF
  hadoop_xml >conf/kms-site.xml <<EOF
hadoop.kms.http.host=127.0.0.1
hadoop.kms.http.port=$KMS_PORT
hadoop.kms.key.provider.uri=jceks://file@$PWD/keys.jceks
hadoop.kms.authentication.type=kerberos
hadoop.kms.authentication.kerberos.principal=HTTP/localhost
hadoop.kms.authentication.kerberos.keytab=$PWD/servers.keytab
EOF
  hadoop_xml >conf/kms-acls.xml <<EOF
default.key.acl.MANAGEMENT=*
default.key.acl.GENERATE_EEK=*
default.key.acl.DECRYPT_EEK=*
default.key.acl.READ=*
key.acl.withheld.ALL=hdfs
EOF
}

fetch >&2
# The ports are fixed, so a second cluster waits for the first.
exec 9>"$STATE/run/secure.lock"
flock 9
require_free_ports
{
  create_realm
  add_principal hdfs/localhost servers.keytab
  add_principal HTTP/localhost servers.keytab
} >&2
configure_hadoop

trap stop_jobs EXIT
start_kdc

"${JAVA[@]}" -Xmx512m -XX:+UseSerialGC --add-opens java.base/java.lang=ALL-UNNAMED \
  "-Djava.security.krb5.conf=$KRB5_CONFIG" "-Djava.io.tmpdir=$PWD" "-Dkms.config.dir=$PWD/conf" \
  -cp "conf:$HADOOP/*" "$SOURCE/secure/SecureHdfs.java"
