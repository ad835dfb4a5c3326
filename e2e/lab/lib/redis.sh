# shellcheck shell=bash
# Redis: the machine's own, or else Debian's unpacked. A machine without apt gets conda-forge's.

# redis_prefix installs it if need be, and prints the folder that holds bin/redis-server.
redis_prefix() {
  local program
  if program=$(command -v redis-server); then
    dirname "$(dirname "$program")"
  elif command -v apt-get >/dev/null; then
    install_once "$CACHE/redis" from_debian redis-server redis-tools
    echo "$CACHE/redis/usr"
  else
    install_once "$CACHE/redis-conda" from_conda redis-server
    echo "$CACHE/redis-conda"
  fi
}
