# shellcheck shell=bash source-path=SCRIPTDIR/..
# Hive 3's metastore.

MAJOR=3
PORT=$METASTORE3_PORT
source "$SOURCE/lib/hive.sh"

settings() { echo "METASTORE3=thrift://127.0.0.1:$PORT"; }
