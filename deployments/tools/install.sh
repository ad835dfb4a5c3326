#!/usr/bin/env bash
# Installs a program that the tests of the deployments need, unless that has been done, and prints its folder.
#
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../e2e/lab" && pwd -P)
source "$SOURCE/lib/settings.sh"
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"

HELM_VERSION=4.2.0

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# provide FOLDER INSTALLER ARG...
provide() {
  install_once "$CACHE/$1" "${@:2}"
  echo "$CACHE/$1"
}

case ${1:-} in
  helm) provide "helm-$HELM_VERSION" from_conda --no-deps "kubernetes-helm=$HELM_VERSION" ;;
  prometheus | rpm | strace) provide "debian-$1" from_debian "$1" ;;
  *) die "usage: $0 helm|prometheus|rpm|strace" ;;
esac
