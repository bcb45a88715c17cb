# shellcheck shell=bash
# Builds the real Telegraf, with only the plugins that the tests drive.

TELEGRAF=$WEIR_CACHE/bin/telegraf
TELEGRAF_VERSION=1.37.2
TELEGRAF_PLUGINS=inputs.file,parsers.influx,serializers.influx,serializers.json
TELEGRAF_PLUGINS+=,outputs.influxdb,outputs.influxdb_v2,outputs.kafka,outputs.mqtt
# The oldest Go that this Telegraf accepts, and the one fetched where there is none as recent.
GO_OLDEST=1.25.5
GO_FETCHED=1.26.8

need_telegraf() {
    locked telegraf build_telegraf
}

build_telegraf() {
    local recipe="$TELEGRAF_VERSION $TELEGRAF_PLUGINS"
    [[ -x $TELEGRAF ]] && grep -qsFx "$recipe" "$TELEGRAF.recipe" && return
    need_go
    say "building Telegraf $TELEGRAF_VERSION"
    GOBIN=${TELEGRAF%/*} CGO_ENABLED=0 go install -tags "custom,$TELEGRAF_PLUGINS" \
        "github.com/influxdata/telegraf/cmd/telegraf@v$TELEGRAF_VERSION"
    echo "$recipe" >"$TELEGRAF.recipe"
}

# Puts a recent enough go on PATH.
need_go() {
    local version toolchain=$WEIR_CACHE/go-$GO_FETCHED
    command -v go >/dev/null || need_packages golang-go ca-certificates
    version=$(go env GOVERSION)
    printf '%s\n' "$GO_OLDEST" "${version#go}" | sort --check=quiet --version-sort && return
    [[ -d $toolchain ]] || fetch_go "$toolchain"
    unset GOROOT
    PATH=$toolchain/bin:$PATH
}

# Go's releases are published as a module, which even Debian 12's Go 1.19 can download and verify.
fetch_go() (
    local staging=$1.partial module
    module=golang.org/toolchain@v0.0.1-go$GO_FETCHED.linux-$(go env GOHOSTARCH)
    say "fetching Go $GO_FETCHED"
    rm -rf "$staging"
    mkdir -p "$staging"
    cd "$staging" || exit
    GOMODCACHE=$staging go mod download -modcacherw "$module"
    # A module can hold neither executable bits nor nested go.mod files, so both are restored.
    chmod -R u+w "$module"
    chmod -R +x "$module/bin" "$module/pkg/tool"
    find "$module" -name _go.mod -print0 | while IFS= read -rd '' file; do
        mv "$file" "${file%_go.mod}go.mod"
    done
    mv "$module" "$1"
    rm -rf "$staging"
)
