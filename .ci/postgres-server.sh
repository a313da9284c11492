# Sourced after common.sh by the scripts that need a throw-away PostgreSQL server.

# Debian starts a server that it installs, except in a container, and nothing here wants that one.
install_server() {
    local as_root
    as_root=$([[ $EUID == 0 ]] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq "$1" >/dev/null
    $as_root env PATH="$PATH:/usr/sbin" service "$1" stop >/dev/null
    $as_root env PATH="$PATH:/usr/sbin" update-rc.d "$1" disable
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# Prints the command that controls the server of this name.
postgres_control() {
    echo "$as_postgres $postgres_bin/pg_ctl --pgdata $postgres_folder/$1 --log $postgres_folder/$1.log --silent --wait"
}

# Starts one on loopback, installing it if need be. Each argument is a line for postgresql.conf.
# The caller must run stop_postgres when it exits.
start_postgres() {
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_server postgresql
    postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1 | xargs dirname)
    # Not /tmp, which may be in memory, where a commit would cost nothing.
    postgres_folder=$(mktemp -d -p /var/tmp)
    as_postgres="env -C $postgres_folder"
    if [[ $EUID == 0 ]]; then
        # PostgreSQL and PgBouncer refuse to run as root.
        chown postgres "$postgres_folder"
        as_postgres+=" runuser -u postgres --"
    fi
    postgres_port=$(free_port)

    export TEST_POSTGRES_DATA=$postgres_folder/primary TEST_POSTGRES_CTL=$(postgres_control primary)
    export TEST_POSTGRES_URL=postgres://postgres@127.0.0.1:$postgres_port/postgres
    $as_postgres "$postgres_bin/initdb" --pgdata "$TEST_POSTGRES_DATA" --username postgres --auth trust \
        --encoding UTF8 --no-sync >/dev/null
    printf '%s\n' "listen_addresses = '127.0.0.1'" "port = $postgres_port" "unix_socket_directories = ''" "$@" \
        >>"$TEST_POSTGRES_DATA/postgresql.conf"
    $TEST_POSTGRES_CTL start
}

# Stops all that runs from the folder. Does nothing if no server was started.
stop_postgres() {
    local server
    [[ -n ${postgres_folder:-} ]] || return 0
    if [[ -f $postgres_folder/pgbouncer.pid ]]; then
        kill "$(<"$postgres_folder/pgbouncer.pid")" || true
    fi
    for server in standby primary; do
        if [[ -f $postgres_folder/$server/postmaster.pid ]]; then
            $(postgres_control $server) --mode immediate stop || true
        fi
    done
    rm -rf "$postgres_folder"
}
