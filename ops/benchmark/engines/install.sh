#!/usr/bin/env bash
# usage: install.sh ENGINE
# Builds or fetches the engine, and prints the command that runs it, one word to a line.
# shellcheck source-path=SCRIPTDIR/../..
set -euo pipefail
ops=$(realpath "$(dirname "$0")/../..")
source "$ops/lib/environment.sh"
source "$ops/lib/packages.sh"
source "$ops/lib/java.sh"
source "$ops/lib/rust.sh"

case $1 in
weir)
    build_release
    echo "$CARGO_TARGET_DIR/release/weir"
    ;;
questdb)
    version=9.3.4
    jars=$WEIR_CACHE/jars/questdb-$version
    need_java
    need_jars "$jars" "org.questdb:questdb:$version"
    printf '%s\n' "$JAVA" -XX:+UseParallelGC -p "$jars/questdb-$version.jar" \
        -m io.questdb/io.questdb.ServerMain
    ;;
*) die "no engine is called '$1'" ;;
esac
