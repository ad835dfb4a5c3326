# shellcheck shell=bash source-path=SCRIPTDIR/..
# Hive 4's metastore.

MAJOR=4
PORT=$METASTORE4_PORT
source "$SOURCE/lib/hive.sh"

settings() { echo "METASTORE4=thrift://127.0.0.1:$PORT"; }
