#!/usr/bin/env bash
# Runs the real servers that the end-to-end tests need. See docs/lab.md.
#
# A server is a file in servers/ that defines these functions:
#   ports    prints the ports that it listens on
#   fetch    installs it, unless that has been done
#   start    configures it in the current folder, which is its own, and launches it
#   answers  succeeds if it serves a real request
#   prepare  (optional) creates what tests expect, once all the servers answer
#   settings (optional) prints KEY=value lines for lab.Setting
#
# One that is not in DEFAULT_SERVERS is optional: it starts only when it is named.
#
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
source "$SOURCE/lib/settings.sh"
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"
source "$SOURCE/lib/java.sh"

DEFAULT_SERVERS=(relay minio mariadb metastore kafka hdfs redis trino)
mapfile -t ALL_SERVERS < <(basename --suffix .sh "$SOURCE"/servers/*.sh)

say() { printf 'lab: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

usage() {
  echo "usage: $0 up|down|status [SERVER...]"
  echo "servers: ${ALL_SERVERS[*]}"
  exit 2
} >&2

# each STEP SERVER... runs STEP for all the servers at once, each in a shell of
# its own, and fails when they have finished if any of them failed.
each() {
  local step=$1 jobs=() job failed=0
  shift
  for SERVER; do
    (
      # shellcheck disable=SC2317 # It is called as a step.
      prepare() { :; }
      # shellcheck disable=SC2317 # It is called by a step.
      settings() { :; }
      # shellcheck source=/dev/null
      source "$SOURCE/servers/$SERVER.sh"
      "$step"
    ) &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  return "$failed"
}

# lock NAME makes a second lab.sh wait until this subshell has finished with NAME.
lock() {
  mkdir -p "$STATE"/{run,logs}
  exec 9>"$STATE/run/$1.lock"
  flock -n 9 || { say "waiting for another lab.sh ($1)"; flock 9; }
}

# publish FILE COMMAND... replaces a file that tests may be reading.
publish() {
  "${@:2}" >"$1.$BASHPID"
  mv "$1.$BASHPID" "$1"
}

bring_up() {
  lock "$SERVER"
  if ! running; then
    require_free_ports
    mkdir -p "$STATE/$SERVER"
    cd "$STATE/$SERVER"
    : >"$(log_file)"
    start
  fi
  await_answer
}

finish() {
  lock "$SERVER"
  prepare
  publish "$STATE/run/$SERVER.env" settings
}

bring_down() {
  lock "$SERVER"
  rm -f "$STATE/run/$SERVER.env"
  stop
}

report() {
  local state=up
  if ! running; then
    state=down
  elif ! answers >/dev/null 2>&1; then
    state="not answering"
  fi
  printf '%-11s %-14s 127.0.0.1:%s\n' "$SERVER" "$state" "$(ports | cut -d' ' -f1)"
  [[ $state == up ]]
}

up() {
  check_prerequisites
  (lock tools; build_tools) &
  local build=$!
  each fetch "$@"
  wait "$build"
  each bring_up "$@"
  each finish "$@"
  publish "$STATE/env" print_env
  say "up after ${SECONDS}s; settings are in $STATE/env"
}

down() {
  [[ -d $STATE ]] || return 0
  if (($# == ${#ALL_SERVERS[@]})); then rm -f "$STATE/env"; fi
  each bring_down "$@"
}

status() { each report "$@" | sort; }

main() {
  local action=${1:-} name
  [[ $action =~ ^(up|down|status)$ ]] || usage
  shift
  for name; do [[ -f $SOURCE/servers/$name.sh ]] || usage; done
  if (($# == 0)); then
    if [[ $action == down ]]; then set -- "${ALL_SERVERS[@]}"; else set -- "${DEFAULT_SERVERS[@]}"; fi
  fi
  "$action" "$@"
}

main "$@"
