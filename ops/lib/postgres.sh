# shellcheck shell=bash
# Debian's PostgreSQL, with or without TLS on one port. Its one user may create databases, and no
# superuser can log in.

POSTGRES_USER=weir
POSTGRES_PASSWORD=weir-test-password

postgres_install() {
    need_packages postgresql
}

# postgres_start FOLDER PORT
postgres_start() {
    local folder=$1 port=$2 programs data as_owner=()
    programs=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort --version-sort | tail -n 1)
    programs=${programs%/*}
    ((EUID != 0)) || as_owner=(setpriv --reuid postgres --regid postgres --clear-groups)
    [[ -f $folder/data/created ]] || postgres_create "$folder" "$programs" "${as_owner[@]}"
    data=$(realpath "$folder/data")

    # Each of the server's processes inherits this lock. Those that outlive a killed server still
    # write to its files, so the next must wait for them.
    flock --timeout 60 "$folder/lock" rm -f "$data/postmaster.pid" ||
        die "processes of the last PostgreSQL still hold $folder/lock; end them first"
    daemon_start "$folder" flock --no-fork lock "${as_owner[@]}" env -C "$data" \
        "$programs/postgres" -D "$data" -p "$port"
}

# postgres_create FOLDER PROGRAMS [COMMAND-PREFIX...]
postgres_create() {
    local folder=$1 programs=$2 as_owner=("${@:3}") data=$1/data
    postgres_delete "$folder"
    if ((EUID == 0)); then
        # PostgreSQL refuses to run as root, and no other user can reach root's cache.
        data=$(mktemp -d /var/tmp/weir-postgres.XXXXXX)
        ln -s "$data" "$folder/data"
        chown postgres: "$data"
    fi
    {
        "${as_owner[@]}" env -C / "$programs/initdb" -D "$data" -U postgres --no-sync --no-locale -E UTF8 \
            --auth reject &&
            echo "CREATE ROLE $POSTGRES_USER LOGIN CREATEDB PASSWORD '$POSTGRES_PASSWORD'" |
            "${as_owner[@]}" env -C / "$programs/postgres" --single -D "$data" -c exit_on_error=on postgres
    } &>"$folder/log" || daemon_failed "$folder" "could not create its cluster"
    echo "host all $POSTGRES_USER 127.0.0.1/32 scram-sha-256" >"$data/pg_hba.conf"
    cat "$WEIR_ROOT/ops/servers/postgresql.conf" >"$data/postgresql.conf"
    install -m 600 -o "$(stat -c %u "$data")" "$TLS/server.pem" "$TLS/server.key" "$data"
    touch "$data/created"
}

# postgres_answers PORT
postgres_answers() {
    PGPASSWORD=$POSTGRES_PASSWORD PGSSLROOTCERT=$TLS/ca.pem psql --no-psqlrc -qc 'SELECT 1' \
        "postgres://$POSTGRES_USER@127.0.0.1:$1/postgres?sslmode=verify-full&connect_timeout=10"
}

# postgres_hurry FOLDER: on SIGTERM alone, the server would wait for its clients to leave.
postgres_hurry() {
    local pid
    pid=$(daemon_pid "$1") || return 0
    kill -s INT "$pid"
}

# postgres_delete FOLDER: deletes the data, which may lie outside the folder.
postgres_delete() {
    rm -rf "$(realpath -m "$1/data")" "$1/data"
}
