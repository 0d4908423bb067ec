# PostgreSQL with its default, durable settings. Anyone on loopback may log in as `lab`, who owns the database `lab`.
# That role is not a superuser, so it can reach no file or program, and nobody can log in as one.
protocol: postgres
packages: [postgresql]
url: postgresql://lab@ADDRESS/lab
init: [sh, postgres.sh, init]
cache_init: true
command: [sh, postgres.sh, serve]
ready: [sh, postgres.sh, ready]
files:
  postgres.sh: |
    set -eu
    # As pg_ctl does. The file outlives a kill, so its process must be there too.
    if [ "$1" = ready ]; then
      { read -r pid; while read -r line; do status=$line; done; } <data/postmaster.pid
      [ "$status" = ready ] && kill -0 "$pid"
      exit
    fi

    if ! command -v initdb >/dev/null; then
      PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH
    fi
    command -v initdb >/dev/null ||
      { echo "PostgreSQL is not installed: apt-get install postgresql, or take it from conda-forge"; exit 127; }

    # It refuses to run as root. Under another ID it needs permission to enter the lab's private folders.
    as=
    if [ "$(id -u)" = 0 ]; then
      as="setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override"
    fi

    if [ "$1" = init ]; then
      $as initdb --pgdata=data --username=postgres --encoding=UTF8 --locale=C --auth=reject --no-sync >/dev/null
      echo "host all lab 127.0.0.1/32 trust" >data/pg_hba.conf
      printf '%s\n' "CREATE ROLE lab LOGIN CREATEDB" "CREATE DATABASE lab OWNER lab" |
        $as postgres --single -D data -F postgres >/dev/null
    else
      shift
      # Its shared memory is all made by its first process, and so can be found and removed after a kill.
      exec $as postgres -D data -h 127.0.0.1 -p {{ port }} -k "" \
        -c dynamic_shared_memory_type=sysv -c min_dynamic_shared_memory=8MB "$@"
    fi
