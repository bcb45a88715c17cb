#!/usr/bin/env bash
# usage: install.sh NAME
# Builds or fetches an engine or a library at its pinned version. Prints the command that runs a
# program, one word to a line, or the folder that holds a Python library.
# shellcheck source-path=SCRIPTDIR/..
set -euo pipefail
ops=$(realpath "$(dirname "$0")/..")
source "$ops/lib/environment.sh"
source "$ops/lib/packages.sh"
source "$ops/lib/java.sh"
source "$ops/lib/rust.sh"
source "$ops/lib/telegraf.sh"

build_weir() {
    build_release -p weir --bins --examples
}

# build_victoriametrics FOLDER VERSION
build_victoriametrics() {
    [[ -x $1/victoria-metrics ]] && return
    need_go
    need_packages gcc libc6-dev
    say "building VictoriaMetrics $2"
    # With cgo, as its releases are: the build without has a slower zstd.
    GOBIN=$1 CGO_ENABLED=1 go install \
        "github.com/VictoriaMetrics/VictoriaMetrics/app/victoria-metrics@v$2" >&2
}

# fetch_library FOLDER REQUIREMENT
fetch_library() {
    [[ -f $1/installed ]] && return
    say "fetching $2"
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "$2" >&2
    touch "$1/installed"
}

# library PACKAGE VERSION
library() {
    local venv
    venv=$WEIR_CACHE/benchmark/libraries/$1-$2-$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
    locked "library-$1" fetch_library "$venv" "$1==$2"
    "$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))'
}

case $1 in
weir)
    [[ -n ${WEIR_BINARY:-} ]] || build_weir
    realpath -e "${WEIR_BINARY:-$CARGO_TARGET_DIR/release/weir}"
    ;;
count_kafka)
    [[ -n ${WEIR_BINARY:-} ]] || build_weir
    counter=$(dirname "${WEIR_BINARY:-$CARGO_TARGET_DIR/release/weir}")/examples/count_kafka
    [[ -x $counter ]] || counter=$CARGO_TARGET_DIR/release/examples/count_kafka
    [[ -x $counter ]] || die "there is no $counter; build it with" \
        "\`cargo build --release -p weir --example count_kafka\`, or leave rdkafka out of --engines"
    realpath "$counter"
    ;;
questdb)
    version=9.3.4
    jars=$WEIR_CACHE/jars/questdb-$version
    need_java
    need_jars "$jars" "org.questdb:questdb:$version"
    printf '%s\n' "$JAVA" -XX:+UseParallelGC -p "$jars/questdb-$version.jar" \
        -m io.questdb/io.questdb.ServerMain
    ;;
victoriametrics)
    version=1.151.0
    folder=$WEIR_CACHE/bin/victoriametrics-$version
    locked victoriametrics build_victoriametrics "$folder" "$version"
    echo "$folder/victoria-metrics"
    ;;
duckdb) library duckdb 2.0.1 ;;
chdb) library chdb 4.5.1 ;;
confluent_kafka) library confluent-kafka 2.16.2 ;;
*) die "nothing to install is called '$1'" ;;
esac
