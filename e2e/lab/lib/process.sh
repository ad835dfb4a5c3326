# shellcheck shell=bash
# Starts, watches and stops the process of $SERVER.

START_TIMEOUT=300
STOP_TIMEOUT=30

log_file() { echo "$STATE/logs/$SERVER.log"; }
pid_file() { echo "$STATE/run/$SERVER.pid"; }

die_with_log() {
  die "$2; $1 ends:"$'\n'"$(tail -n 20 "$1" | cut -c 1-300 | sed 's/^/    /')"
}

# identity PID prints the id with its process's start time and boot, which tell
# it from a later process with that id. It fails for a dead process.
identity() {
  local stat fields
  { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
  read -ra fields <<<"${stat##*) }"
  # A zombie holds its ports until the last of its threads has gone.
  [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] || return
  echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

running() {
  local recorded
  { read -r recorded <"$(pid_file)"; } 2>/dev/null || return
  [[ -n $recorded && $(identity "${recorded%% *}") == "$recorded" ]]
}

# launch COMMAND... runs the server with no tie to the caller: not its terminal,
# its output or its lock.
launch() {
  setsid "$@" </dev/null >>"$(log_file)" 2>&1 9>&- &
  identity $! >"$(pid_file)" || die_with_log "$(log_file)" "$SERVER died"
  disown
}

# set_up COMMAND... runs a step that the server needs before it is launched.
set_up() {
  "$@" >>"$(log_file)" 2>&1 || die_with_log "$(log_file)" "could not set up $SERVER"
}

require_free_ports() {
  local port
  for port in $(ports); do
    probe free "127.0.0.1:$port" 2>/dev/null ||
      die "$SERVER needs port $port, which is taken: free it, or move the lab with LAB_PORT_BASE"
  done
}

await_answer() {
  local began=$SECONDS complaint
  until complaint=$(answers 2>&1); do
    running || die_with_log "$(log_file)" "$SERVER died"
    ((SECONDS - began < START_TIMEOUT)) ||
      die_with_log "$(log_file)" "$SERVER did not answer in ${START_TIMEOUT}s ($complaint)"
    sleep 1
  done
  say "$SERVER answers ($((SECONDS - began))s)"
}

stop() {
  local pid signal deadline
  for signal in TERM KILL; do
    running || break
    read -r pid _ <"$(pid_file)"
    kill -s "$signal" "$pid" || true # It may have just ended.
    deadline=$((SECONDS + STOP_TIMEOUT))
    while running && ((SECONDS < deadline)); do sleep 0.2; done
  done
  if running; then die "could not stop $SERVER (process $pid)"; fi
  rm -f "$(pid_file)"
  [[ -z ${pid:-} ]] || say "$SERVER stopped"
}

# await_line PID LOG TEXT waits until a job of this shell has logged TEXT.
await_line() {
  until grep -qs "$3" "$2"; do
    kill -0 "$1" || die_with_log "$2" "a server died"
    sleep 0.1
  done
}

stop_jobs() {
  local job
  for job in $(jobs -p); do kill "$job" || true; done
  wait
}
