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

# Leaves the binary at $CARGO_TARGET_DIR/release/weir.
build_release() {
    need_build_tools
    (cd "$WEIR_ROOT" && cargo build --release --locked >&2)
}
