# shellcheck shell=bash
# Installs the real SQL clients that tests/clients drives, and runs that suite.

CLIENTS_VENV=$WEIR_CACHE/clients
JDBC_VERSION=42.7.8
JDBC_JARS=$WEIR_CACHE/jars/postgresql-$JDBC_VERSION

need_clients() {
    command -v psql >/dev/null || need_packages postgresql-client
    need_packages odbc-postgresql unixodbc
    need_java
    # Running a program from its source takes the compiler too.
    [[ -x ${JAVA}c ]] || need_packages openjdk-17-jdk-headless
    need_jars "$JDBC_JARS" "org.postgresql:postgresql:$JDBC_VERSION"
    locked clients install_python_clients
}

install_python_clients() {
    local wanted=$WEIR_ROOT/tests/clients/requirements.txt
    cmp -s "$wanted" "$CLIENTS_VENV/installed" && return
    say "installing the Python clients"
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$CLIENTS_VENV"
    "$CLIENTS_VENV/bin/pip" install --quiet --requirement "$wanted" >&2
    cp "$wanted" "$CLIENTS_VENV/installed"
}

# test_clients BINARY [PYTEST-ARGUMENT...]: call need_clients first.
test_clients() {
    # The harvest suite kills the PostgreSQL that this one compares with, so they take turns.
    locked harvest env WEIR_BINARY="$1" WEIR_TEST_JAVA="$JAVA" WEIR_TEST_JDBC="$JDBC_JARS" \
        PYTHONDONTWRITEBYTECODE=1 \
        "$CLIENTS_VENV/bin/pytest" "$WEIR_ROOT/tests/clients" "${@:2}"
}
