# shellcheck shell=bash source-path=SCRIPTDIR/..
# Hive 2's metastore.

MAJOR=2
PORT=$METASTORE_PORT
source "$SOURCE/lib/hive.sh"
