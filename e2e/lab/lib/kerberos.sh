# shellcheck shell=bash
# A Kerberos realm in the current folder, at KDC_PORT. Its KDC is Debian's,
# unpacked, or conda-forge's on a machine without apt.

REALM=LAB.TEST
if command -v apt-get >/dev/null; then
  KRB5=$CACHE/krb5/usr
  KRB5_LIBRARIES=$KRB5/lib/$(uname -m)-linux-gnu
  fetch_kdc() { install_once "$CACHE/krb5" from_debian krb5-kdc krb5-admin-server krb5-user; }
else
  KRB5=$CACHE/krb5-$KRB5_VERSION
  KRB5_LIBRARIES=$KRB5/lib
  fetch_kdc() { install_once "$KRB5" from_conda "krb5=$KRB5_VERSION"; }
fi
KRB5_RUN=(env "LD_LIBRARY_PATH=$KRB5_LIBRARIES")

# add_principal NAME KEYTAB [OPTION...]
add_principal() {
  "${KRB5_RUN[@]}" "$KRB5/sbin/kadmin.local" add_principal -randkey +requires_preauth "${@:3}" "$1"
  "${KRB5_RUN[@]}" "$KRB5/sbin/kadmin.local" ktadd -k "$2" "$1"
}

create_realm() {
  cat >krb5.conf <<EOF
[libdefaults]
  default_realm = $REALM
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  udp_preference_limit = 1
[realms]
  $REALM = {
    kdc = 127.0.0.1:$KDC_PORT
  }
EOF
  cat >kdc.conf <<EOF
[realms]
  $REALM = {
    kdc_listen = 127.0.0.1:$KDC_PORT
    kdc_tcp_listen = 127.0.0.1:$KDC_PORT
    database_name = $PWD/principals
    key_stash_file = $PWD/stash
  }
[dbmodules]
  db_module_dir = $KRB5_LIBRARIES/krb5/plugins/kdb
[logging]
  default = FILE:$PWD/kdc.log
EOF
  export KRB5_CONFIG=$PWD/krb5.conf KRB5_KDC_PROFILE=$PWD/kdc.conf KRB5CCNAME=FILE:$PWD/unused.tickets
  "${KRB5_RUN[@]}" "$KRB5/sbin/kdb5_util" create -s -P thermocline
  add_principal cache/localhost cache.keytab
  add_principal brief brief.keytab -maxlife "4 seconds"
  printf '#!/bin/sh\nexec %s "$@"\n' "${KRB5_RUN[*]} $KRB5/bin/kinit" >kinit
  chmod +x kinit
}

# start_kdc leaves a job for stop_jobs.
start_kdc() {
  "${KRB5_RUN[@]}" "$KRB5/sbin/krb5kdc" -n </dev/null >&2 &
  await_line $! kdc.log "commencing operation"
}
