# shellcheck shell=bash
# Redis, for gateways that run side by side. It keeps nothing on disk.

source "$SOURCE/lib/redis.sh"

ports() { echo "$REDIS_PORT"; }

fetch() { redis_prefix >/dev/null; }

start() {
  local prefix
  prefix=$(redis_prefix)
  launch env "LD_LIBRARY_PATH=$prefix/lib/$(uname -m)-linux-gnu" "$prefix/bin/redis-server" \
    --bind 127.0.0.1 --port "$REDIS_PORT" --save '' --maxmemory 256mb --maxmemory-policy volatile-lru
}

answers() { probe redis "127.0.0.1:$REDIS_PORT"; }
