# shellcheck shell=bash
# What every script starts from: the checkout, the cache outside it, and how to report.
# Progress goes to standard error, so that standard output holds only results.

WEIR_ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# Absolute, because servers and tests run in other folders.
WEIR_CACHE=$(realpath -m "${WEIR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/weir}")
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$WEIR_CACHE/target}")
export WEIR_ROOT WEIR_CACHE CARGO_TARGET_DIR
mkdir -p "$WEIR_CACHE/locks"

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

# locked NAME COMMAND...: runs the command in a subshell, one holder of NAME at a time.
locked() (
    exec 9>"$WEIR_CACHE/locks/$1"
    flock 9
    "${@:2}"
)
