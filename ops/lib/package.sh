# shellcheck shell=bash
# Checks that what ops/package makes can run the demo away from the checkout.

# runs_demo BINARY FOLDER
runs_demo() (
    cd "$2" || return
    WEIR_LISTEN=127.0.0.1:0 WEIR_PG_LISTEN=off "$1" demo &>log &
    demo=$!
    trap 'kill "$demo"; wait' EXIT
    until grep -qs 'weir status' log; do
        kill -0 "$demo" || die "the packed demo has ended: $(<log)"
        sleep 0.2
    done
    url=$(sed -n 's/.*listening on //p' log)
    [[ $("$1" query water total --latest --url "$url") == *library* ]] || die "the packed demo has no readings"
)

# test_package BINARY
test_package() (
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    WEIR_BINARY=$1 "$WEIR_ROOT/ops/package" "$work"
    tar -C "$work" -xzf "$work"/weir-*.tar.gz
    dpkg-deb --extract "$work"/weir_*.deb "$work/root"
    cmp "$work"/weir-*/weir "$work/root/usr/bin/weir"
    grep -qFx 'ExecStart=/usr/bin/weir serve' "$work/root/lib/systemd/system/weir.service"
    [[ $(dpkg-deb --field "$work"/weir_*.deb Depends) == *libssl3* ]] || die "the package does not ask for OpenSSL"
    runs_demo "$work/root/usr/bin/weir" "$work"
)
