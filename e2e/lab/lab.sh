#!/usr/bin/env bash
# Runs the real servers that the end-to-end tests need. See docs/lab.md.
#
# A server is a file in servers/ that defines these functions:
#   ports    prints the ports that it listens on
#   fetch    installs it, unless that has been done
#   start    configures it in the current folder, which is its own, and launches it
#   answers  succeeds if it serves a real request
#   prepare  (optional) creates what tests expect, once all the servers answer
#
# shellcheck source-path=SCRIPTDIR
set -euo pipefail

SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
source "$SOURCE/lib/settings.sh"
source "$SOURCE/lib/install.sh"
source "$SOURCE/lib/process.sh"
source "$SOURCE/lib/java.sh"

ALL_SERVERS=(relay minio mariadb metastore kafka hdfs trino)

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
      # shellcheck source=/dev/null
      source "$SOURCE/servers/$SERVER.sh"
      "$step"
    ) &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  return "$failed"
}

# lock makes a second lab.sh in this checkout wait for the first.
lock() {
  mkdir -p "$STATE"/{run,logs}
  exec 9>"$STATE/run/lock"
  flock -n 9 || { say "waiting for another lab.sh"; flock 9; }
}

bring_up() {
  if ! running; then
    require_free_ports
    mkdir -p "$STATE/$SERVER"
    cd "$STATE/$SERVER"
    : >"$(log_file)"
    start
  fi
  await_answer
}

report() {
  local state=up
  if ! running; then
    state=down
  elif ! answers >/dev/null 2>&1; then
    state="not answering"
  fi
  printf '%-10s %-14s 127.0.0.1:%s\n' "$SERVER" "$state" "$(ports | cut -d' ' -f1)"
  [[ $state == up ]]
}

up() {
  check_prerequisites
  lock
  build_tools &
  local build=$!
  each fetch "$@"
  wait "$build"
  each bring_up "$@"
  each prepare "$@"
  print_env >"$STATE/env.new"
  mv "$STATE/env.new" "$STATE/env"
  say "up after ${SECONDS}s; settings are in $STATE/env"
}

down() {
  [[ -d $STATE ]] || return 0
  lock
  if (($# == ${#ALL_SERVERS[@]})); then rm -f "$STATE/env"; fi
  each stop "$@"
}

status() { each report "$@" | sort; }

main() {
  local action=${1:-} name
  [[ $action =~ ^(up|down|status)$ ]] || usage
  shift
  for name; do [[ -f $SOURCE/servers/$name.sh ]] || usage; done
  (($#)) || set -- "${ALL_SERVERS[@]}"
  "$action" "$@"
}

main "$@"
