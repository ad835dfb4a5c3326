# shellcheck shell=bash
# MariaDB, standing in for TiDB: the machine's own, or else Debian's unpacked.
# A machine without apt gets MySQL.

if DAEMON=$(command -v mariadbd); then
  PREFIX=$(dirname "$(dirname "$(realpath "$DAEMON")")")
  fetch() { :; }
elif command -v apt-get >/dev/null; then
  PREFIX=$CACHE/mariadb/usr
  DAEMON=$PREFIX/sbin/mariadbd
  LIBRARIES=$PREFIX/lib/$(uname -m)-linux-gnu
  fetch() { install_once "$CACHE/mariadb" from_debian mariadb-server-core; }
else
  PREFIX=$CACHE/mysql-$MYSQL_VERSION
  DAEMON=$PREFIX/bin/mysqld
  fetch() { install_once "$PREFIX" from_conda "mysql-server=$MYSQL_VERSION"; }
fi

ports() { echo "$MARIADB_PORT"; }

start() {
  local name=${DAEMON##*/}
  local data=$PWD/$name-data
  # The socket's path is relative, because a long one would be refused.
  local daemon=(env "LD_LIBRARY_PATH=${LIBRARIES:-}" "$DAEMON" --no-defaults --user="$(id -un)"
    --basedir="$PREFIX" --socket=socket --loose-mysqlx=off)
  if [[ ! -d $data ]]; then
    rm -rf new-data
    mkdir new-data
    set_up "initialize_$name" "${daemon[@]}" --datadir="$PWD/new-data"
    mv new-data "$data"
  fi
  cat >init.sql <<EOF
CREATE DATABASE IF NOT EXISTS thermocline;
CREATE USER IF NOT EXISTS '$SQL_USER'@'127.0.0.1' IDENTIFIED BY '$SQL_PASSWORD';
GRANT ALL ON *.* TO '$SQL_USER'@'127.0.0.1';
EOF
  # The character set and collation are TiDB's defaults.
  launch "${daemon[@]}" --datadir="$data" --init-file="$PWD/init.sql" \
    --bind-address=127.0.0.1 --port="$MARIADB_PORT" --skip-name-resolve --max-connections=500 \
    --character-set-server=utf8mb4 --collation-server=utf8mb4_bin --innodb-flush-log-at-trx-commit=2
}

# mariadb-install-db does this too, but needs programs from further packages.
initialize_mariadbd() {
  {
    printf '%s\n' 'CREATE DATABASE mysql;' 'USE mysql;'
    find "$PREFIX"/share/{mysql,mariadb} -name '*_system_tables.sql' -exec cat {} + 2>/dev/null || true
  } | "$@" --bootstrap
}

initialize_mysqld() { "$@" --initialize-insecure; }

answers() { probe mysql "$SQL_USER:$SQL_PASSWORD@tcp(127.0.0.1:$MARIADB_PORT)/thermocline"; }
