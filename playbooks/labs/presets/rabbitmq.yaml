# RabbitMQ with its default, durable settings and no plugins. Its own `guest` may log in from loopback.
# The node takes no Erlang connections and starts no epmd, so it has one port, and `rabbitmqctl` cannot reach it.
protocol: tcp
packages: [rabbitmq-server]
url: amqp://guest:guest@ADDRESS/%2F
command: [sh, rabbitmq.sh]
ready: tcp # it listens as the last step of its start
ports: [epmd] # nothing listens there, which keeps the node from registering with the machine's own epmd
files:
  # In Erlang's terms, because a `rabbitmq.conf` is slow to translate.
  rabbitmq.config: |
    [{rabbit, [
      {tcp_listeners, [{"127.0.0.1", {{ port }} }]},
      {log, [{console, [{level, warning}]}]}
    ]}].
  rabbitmq.sh: |
    set -eu
    # The `rabbitmq-server` on PATH is a wrapper that changes the user or the folder. The real one lies beside the plugins.
    wrapper=$(PATH=$PATH:/usr/sbin command -v rabbitmq-server) ||
      { echo "RabbitMQ is not installed: apt-get install rabbitmq-server, or take it from conda-forge"; exit 127; }
    server=$(readlink -f "${wrapper%/*}/../lib/rabbitmq/bin/rabbitmq-server" || readlink -f "$wrapper")
    home=${server%/*/*}

    # It loads every module in its plugins folder, enabled or not, so it gets one with just the broker.
    mkdir -p plugins
    ln -sf "$home"/plugins/rabbit-* "$home"/plugins/rabbit_common-* "$home"/plugins/rabbitmq_prelaunch-* plugins

    export PATH="${wrapper%/*}:$PATH" RUNNING_UNDER_SYSTEMD=true # so that the script gives way to Erlang
    export RABBITMQ_CONF_ENV_FILE="$PWD/rabbitmq-env.conf" RABBITMQ_CONFIG_FILE="$PWD/rabbitmq.config"
    export RABBITMQ_ADVANCED_CONFIG_FILE="$PWD/advanced.config" RABBITMQ_CONFIG_FILES="$PWD/conf.d"
    export RABBITMQ_PLUGINS_DIR="$PWD/plugins" RABBITMQ_ENABLED_PLUGINS_FILE="$PWD/enabled_plugins"
    export RABBITMQ_MNESIA_BASE="$PWD/data" RABBITMQ_LOG_BASE="$PWD" RABBITMQ_LOGS=-
    export RABBITMQ_NODENAME=rabbit@localhost ERL_EPMD_PORT={{ ports.epmd }}
    export ERL_FLAGS="-start_epmd false -dist_listen false -erl_epmd_port $ERL_EPMD_PORT"
    # One scheduler that does not spin: labs share the machine's cores.
    export RABBITMQ_SERVER_ERL_ARGS="-sname $RABBITMQ_NODENAME +S 1 +SDcpu 1 +sbwt none +sbwtdcpu none +sbwtdio none"
    exec "$home/sbin/rabbitmq-server" "$@"
