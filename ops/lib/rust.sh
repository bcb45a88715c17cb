# shellcheck shell=bash
# Readies the machine to compile Weir, and compiles it.

need_build_tools() {
    # rustup adds this folder to PATH in login shells only.
    command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    command -v cargo >/dev/null || die "cargo is not on PATH; install Rust with rustup"
    need_packages ca-certificates gcc g++ make pkg-config libssl-dev zlib1g-dev
}

need_rust_linters() {
    cargo fmt --version &>/dev/null || rustup component add rustfmt
    cargo clippy --version &>/dev/null || rustup component add clippy
}

# warn_of_first_build FOLDER MINUTES: FOLDER is the profile's, and MINUTES its time on two cores.
warn_of_first_build() {
    [[ -x $CARGO_TARGET_DIR/$1/weir ]] && return
    say "The first build takes about $2 minutes on two cores, and less on more. This machine has $(nproc)."
    say "It is kept in $CARGO_TARGET_DIR/$1, so the next one compiles only what has changed."
}

# build_release [CARGO-ARGUMENT...]: leaves the binary at $CARGO_TARGET_DIR/release/weir.
# shellcheck disable=SC2120 # Most callers have no arguments.
build_release() {
    warn_of_first_build release 24
    need_build_tools
    (cd "$WEIR_ROOT" && cargo build --release --locked "$@" >&2)
}

# Leaves the binary at $CARGO_TARGET_DIR/quick/weir.
build_quick() {
    warn_of_first_build quick 9
    need_build_tools
    (cd "$WEIR_ROOT" && cargo build --profile quick --locked >&2)
}
