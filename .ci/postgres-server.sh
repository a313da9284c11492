# Sourced after common.sh by the scripts that need a throw-away PostgreSQL server.

# Starts one on loopback, installing it if need be. Each argument is a line for postgresql.conf.
# The caller must run stop_postgres when it exits.
start_postgres() {
    local as_root as_owner bin port
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        as_root=$([[ $EUID == 0 ]] || echo sudo)
        $as_root apt-get update -qq
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql >/dev/null
    fi
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname)
    # Not /tmp, which may be in memory, where a commit would cost nothing.
    postgres_folder=$(mktemp -d -p /var/tmp)
    as_owner="env -C $postgres_folder"
    if [[ $EUID == 0 ]]; then
        # PostgreSQL refuses to run as root.
        chown postgres "$postgres_folder"
        as_owner+=" runuser -u postgres --"
    fi
    port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')

    export TEST_POSTGRES_DATA=$postgres_folder/db
    export TEST_POSTGRES_CTL="$as_owner $bin/pg_ctl --pgdata $TEST_POSTGRES_DATA --log $postgres_folder/log --silent --wait"
    export TEST_POSTGRES_URL=postgres://postgres@127.0.0.1:$port/postgres
    $as_owner "$bin/initdb" --pgdata "$TEST_POSTGRES_DATA" --username postgres --auth trust --encoding UTF8 --no-sync >/dev/null
    printf '%s\n' "listen_addresses = '127.0.0.1'" "port = $port" "unix_socket_directories = ''" "$@" \
        >>"$TEST_POSTGRES_DATA/postgresql.conf"
    $TEST_POSTGRES_CTL start
}

# Does nothing if no server was started.
stop_postgres() {
    if [[ -n ${postgres_folder:-} ]]; then
        $TEST_POSTGRES_CTL --mode immediate stop || true
        rm -rf "$postgres_folder"
    fi
}
