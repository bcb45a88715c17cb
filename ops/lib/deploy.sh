# shellcheck shell=bash
# Checks the files in ops/deploy, as far as that can be done without systemd running or a cluster.

DEPLOY=$WEIR_ROOT/ops/deploy
DEPLOY_TOOLS=$WEIR_CACHE/deploy
KUBERNETES_VALIDATE=kubernetes-validate==1.37.0
# The oldest release that labels a pod with its index, and the newest whose schemas the validator has.
KUBERNETES_VERSIONS=(1.28 1.37)

# Debian ships it with the Prometheus server, which installing would start. So the package is only unpacked.
unpack_promtool() {
    [[ -x $DEPLOY_TOOLS/promtool ]] && return
    local work=$DEPLOY_TOOLS/apt
    # With lists of its own, apt needs no root.
    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work"
        -o APT::Sandbox::User=root -o Acquire::Languages=none -o Acquire::GzipIndexes=false)
    say "unpacking promtool"
    rm -rf "$work"
    mkdir -p "$work/lists/partial"
    cd "$work" || return
    "${apt[@]}" update >&2
    "${apt[@]}" download prometheus >&2
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
    mv usr/bin/promtool "$DEPLOY_TOOLS/promtool"
    rm -rf "$work"
}

install_kubernetes_validate() {
    local venv=$DEPLOY_TOOLS/venv
    grep -qsFx "$KUBERNETES_VALIDATE" "$venv/installed" && return
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile "$KUBERNETES_VALIDATE"
    echo "$KUBERNETES_VALIDATE" >"$venv/installed"
}

need_deployment_tools() {
    # A machine that lacks it was not booted by systemd, so nothing in the package can start.
    command -v systemd-analyze >/dev/null || need_packages systemd
    locked deploy unpack_promtool
    locked deploy install_kubernetes_validate
}

# silent COMMAND...: fails if it prints anything, for checkers that only warn of what they do not know.
silent() {
    local output
    if ! output=$("$@" 2>&1) || [[ -n $output ]]; then
        die "$* says: $output"
    fi
}

check_unit() {
    local unit=$DEPLOY_TOOLS/weir.service
    # verify wants the program to exist, and Weir is not installed here.
    sed 's|^ExecStart=/usr/local/bin/weir |ExecStart=/bin/true |' "$DEPLOY/weir.service" >"$unit"
    silent systemd-analyze verify "$unit"
    systemd-analyze security --offline=true --threshold=15 "$unit" >/dev/null ||
        die "weir.service is too exposed; see systemd-analyze security --offline=true $unit"
}

check_deployment() {
    local version
    need_deployment_tools
    locked deploy check_unit
    "$DEPLOY_TOOLS/promtool" check rules --lint-fatal "$DEPLOY/prometheus-rules.yaml"
    "$DEPLOY_TOOLS/promtool" test rules "$DEPLOY/prometheus-rules.test.yaml"
    for version in "${KUBERNETES_VERSIONS[@]}"; do
        silent "$DEPLOY_TOOLS/venv/bin/kubernetes-validate" --strict --quiet -k "$version" \
            "$DEPLOY/kubernetes.yaml"
    done
}
