set -eu
PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH
as=
if [ "$(id -u)" = 0 ]; then
  as="setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override"
fi
case $1 in
  init) exec $as initdb --pgdata=data --username=postgres --encoding=UTF8 --locale=C --auth=trust --no-sync ;;
  serve) exec $as postgres -D data -h 127.0.0.1 -p "$2" -k "" -c shared_memory_type=mmap -c dynamic_shared_memory_type=mmap ;;
  ready) exec pg_isready -q -h 127.0.0.1 -p "$2" ;;
  query) exec psql -qAtX -h 127.0.0.1 -p "$2" -U postgres -c "$3" ;;
esac
