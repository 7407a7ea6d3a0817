# A throwaway PostgreSQL cluster on a free loopback port, for the tests that read
# KEDGE_TEST_POSTGRES.

postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_dir=$(mktemp -d)

# PostgreSQL refuses to run as root.
as_postgres() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

start_postgres() {
  local port
  port=$(node -e 'const s = require("net").createServer().listen(0, "127.0.0.1", () => { process.stdout.write(`${s.address().port}`); s.close() })')
  [ "$(id -u)" != 0 ] || chown postgres "$postgres_dir"
  as_postgres "$postgres_bin/initdb" --pgdata "$postgres_dir/data" --username kedge --auth trust --encoding UTF8 >/dev/null
  as_postgres "$postgres_bin/pg_ctl" start --wait --pgdata "$postgres_dir/data" --log "$postgres_dir/log" \
    --options "-h 127.0.0.1 -p $port -k $postgres_dir -N 300"
  export KEDGE_TEST_POSTGRES="postgres://kedge@127.0.0.1:$port/postgres?sslmode=disable"
}

stop_postgres() {
  as_postgres "$postgres_bin/pg_ctl" stop --pgdata "$postgres_dir/data" --mode immediate >/dev/null 2>&1 || true
  rm -rf "$postgres_dir"
}
