#!/usr/bin/env bash
# Runs a Hive 3 metastore in the current folder, until standard input ends.
# lab.StartSecureMetastore drives it.
#
# shellcheck source-path=SCRIPTDIR/..
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
source "$SOURCE/lib/settings.sh"
MAJOR=3 PORT=$1 KDC_PORT=$2 FRAMED=$3 TLS=$4 PROTECTION=$5
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"
source "$SOURCE/lib/java.sh"
source "$SOURCE/lib/kerberos.sh"
source "$SOURCE/lib/hive.sh"

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

settings=("hive.metastore.thrift.framed.transport.enabled=$FRAMED")

use_tls() {
  local keytool=("$JDK/lib/jvm/bin/keytool" -keystore keys.jks -storetype JKS -storepass thermocline -alias metastore)
  "${keytool[@]}" -genkeypair -keypass thermocline -keyalg EC -dname CN=localhost -ext san=dns:localhost
  "${keytool[@]}" -exportcert -rfc -file ca.pem
  settings+=(hive.metastore.use.SSL=true "hive.metastore.keystore.path=$PWD/keys.jks" hive.metastore.keystore.password=thermocline)
}

use_kerberos() {
  fetch_kdc
  create_realm
  add_principal hive/localhost hive.keytab
  start_kdc
  settings+=(hive.metastore.sasl.enabled=true "hive.metastore.kerberos.principal=hive/localhost@$REALM"
    "hive.metastore.kerberos.keytab.file=$PWD/hive.keytab" hadoop.security.authentication=kerberos
    "hadoop.rpc.protection=$PROTECTION" hadoop.proxyuser.cache.hosts=127.0.0.1)
}

trap stop_jobs EXIT
{
  fetch
  [[ $TLS == false ]] || use_tls
  [[ -z $PROTECTION ]] || use_kerberos
  configure_hive "${settings[@]}"
} >&2
"${HIVE_JAVA[@]}" "-Djava.security.krb5.conf=$PWD/krb5.conf" \
  org.apache.hadoop.hive.metastore.HiveMetaStore -p "$PORT" </dev/null >metastore.log 2>&1 &
await_line $! metastore.log "Started the new metaserver"
echo ok
cat >/dev/null
