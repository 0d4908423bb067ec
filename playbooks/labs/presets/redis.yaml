# Redis, or Valkey where that is what is installed. Every write is on disk before it is acknowledged.
protocol: redis
packages: [redis-server]
url: redis://ADDRESS/0
command:
  - sh
  - -c
  - |
    server=$(command -v redis-server || command -v valkey-server) ||
      { echo "Redis is not installed: apt-get install redis-server, or take it from conda-forge"; exit 127; }
    exec "$server" redis.conf "$@"
  - redis
files:
  redis.conf: |
    bind 127.0.0.1
    port {{ port }}
    appendonly yes
    appendfsync always
    save ""
ready: tcp
