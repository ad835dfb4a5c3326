# shellcheck shell=bash disable=SC2034 # alluxio.sh reads these.
# The oldest supported Alluxio that Maven Central has, set up like the other.

ALLUXIO_VERSION=2.9.0
ALLUXIO_PORT=$((PORT_BASE + 55))
# shellcheck source=/dev/null
source "$SOURCE/servers/alluxio.sh"
