# RabbitMQ with its default, durable settings and no plugins. Its own `guest` may log in from loopback.
# The node takes no Erlang connections and starts no epmd, so it has one port, and `rabbitmqctl` cannot reach it.
protocol: amqp
packages: [rabbitmq-server]
url: amqp://guest:guest@ADDRESS/%2F
command: [sh, rabbitmq.sh]
ready: tcp # it listens as the last step of its start
sync_first_start: true # it leaves its cookie and schema unsynced, and cannot start without them
ports: [epmd] # nothing listens there, which keeps the node from registering with the machine's own epmd
files:
  # In Erlang's terms, because a `rabbitmq.conf` is slow to translate.
  rabbitmq.config: |
    [{rabbit, [
      {tcp_listeners, [{"127.0.0.1", {{ port }} }]},
      {log, [{console, [{level, warning}]}]}
    ]},
    {syslog, [{logger, []}, {syslog_error_logger, false}]}].
  rabbitmq.sh: |
    set -eu
    wrapper=$(PATH=$PATH:/usr/sbin command -v rabbitmq-server) ||
      { echo "RabbitMQ is not installed: apt-get install rabbitmq-server, or take it from conda-forge"; exit 127; }
    PATH=${wrapper%/*}:$PATH # for the Erlang that came with it

    # A start loads every plugin that it can see, enabled or not, so it is shown just the broker and its libraries.
    if [ ! -d lib ]; then
      script=$(readlink -f "${wrapper%/*}/../lib/rabbitmq/bin/rabbitmq-server" || readlink -f "$wrapper")
      plugins=${script%/*/*}/plugins
      [ -d "$plugins" ] || { echo "$wrapper is not laid out as in Debian or conda-forge: there is no $plugins"; exit 127; }
      mkdir lib plugins
      ln -s "$plugins"/*-* lib
      find lib -name 'rabbitmq_*' ! -name 'rabbitmq_prelaunch-*' -delete
      ln -s "$PWD"/lib/rabbit* plugins
    fi

    export ERL_LIBS="$PWD/lib" RABBITMQ_PLUGINS_DIR="$PWD/plugins" RABBITMQ_ENABLED_PLUGINS_FILE="$PWD/enabled_plugins"
    export RABBITMQ_CONF_ENV_FILE="$PWD/rabbitmq-env.conf" RABBITMQ_CONFIG_FILE="$PWD/rabbitmq.config"
    export RABBITMQ_ADVANCED_CONFIG_FILE="$PWD/advanced.config" RABBITMQ_CONFIG_FILES="$PWD/conf.d"
    export RABBITMQ_MNESIA_BASE="$PWD/data" RABBITMQ_LOG_BASE="$PWD" RABBITMQ_LOGS=-
    export RABBITMQ_NODENAME=rabbit@localhost ERL_EPMD_PORT={{ ports.epmd }}
    export ERL_FLAGS="-start_epmd false -dist_listen false -erl_epmd_port $ERL_EPMD_PORT"

    # Its own scripts would change the user or the folder. One scheduler that does not spin leaves the cores to others.
    exec erl -noinput -sname "$RABBITMQ_NODENAME" -boot start_sasl -s rabbit boot \
      +Q 65536 +S 1 +SDcpu 1 +sbwt none +sbwtdcpu none +sbwtdio none "$@"
