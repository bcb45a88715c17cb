# shellcheck shell=bash
# Runs tests/harvest. It needs clients.sh and telegraf.sh.

# test_harvest BINARY [PYTEST-ARGUMENT...]: call need_clients and need_telegraf first, with kafka up.
test_harvest() {
    # The tests kill the one Mosquitto and the one PostgreSQL, so two runs take turns.
    locked harvest env WEIR_BINARY="$1" WEIR_TEST_TELEGRAF="$TELEGRAF" PYTHONDONTWRITEBYTECODE=1 \
        "$CLIENTS_VENV/bin/pytest" "$WEIR_ROOT/tests/harvest" "${@:2}"
}
