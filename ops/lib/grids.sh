# shellcheck shell=bash
# Installs what the `grids` feature links to and the readers that tests/grids compares it with, and
# runs that suite.

GRIDS_VENV=$WEIR_CACHE/grids

need_grid_libraries() {
    need_packages libgdal-dev libnetcdf-dev libeccodes-dev
}

need_grid_tests() {
    command -v curl >/dev/null || need_packages curl
    command -v openssl >/dev/null || need_packages openssl
    command -v pgrep >/dev/null || need_packages procps
    locked grids install_grid_readers
}

install_grid_readers() {
    local wanted=$WEIR_ROOT/tests/grids/requirements.txt
    cmp -s "$wanted" "$GRIDS_VENV/installed" && return
    say "installing xarray and the other readers of grids"
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$GRIDS_VENV"
    "$GRIDS_VENV/bin/pip" install --quiet --requirement "$wanted" >&2
    cp "$wanted" "$GRIDS_VENV/installed"
}

# test_grids BINARY [PYTEST-ARGUMENT...]: call need_grid_tests first. The binary must have the feature.
test_grids() {
    WEIR_BINARY=$1 PYTHONDONTWRITEBYTECODE=1 "$GRIDS_VENV/bin/pytest" "$WEIR_ROOT/tests/grids" "${@:2}"
}
