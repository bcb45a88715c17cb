#!/usr/bin/env bash
# What the fault runs need from the shell: the binary, the shim, and servers of their own.
#
# usage: tools.sh binary | shim FILE | start SERVER FOLDER PORT | signal NAME FOLDER | stop FOLDER
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/../lib/environment.sh"
source "$here/../lib/packages.sh"
source "$here/../lib/rust.sh"
source "$here/../lib/java.sh"
source "$here/../lib/daemon.sh"
source "$here/../lib/kafka.sh"
source "$here/../lib/cassandra.sh"

case $1 in
binary)
    [[ -n ${WEIR_BINARY:-} ]] || build_release
    realpath -e "${WEIR_BINARY:-$CARGO_TARGET_DIR/release/weir}"
    ;;
shim)
    command -v gcc >/dev/null || need_packages gcc libc6-dev
    gcc -shared -fPIC -O1 -Wall -Wextra -Werror -o "$2" "$here/shim.c"
    ;;
start)
    need_java
    command -v openssl >/dev/null || need_packages openssl
    "$2_install"
    mkdir -p "$3"
    "$2_start" "$3" "$4" plain
    daemon_await "$3" "$2_answers" "$4" plain
    ;;
signal) if pid=$(daemon_pid "$3"); then kill -s "$2" "$pid"; fi ;;
stop) daemon_stop "$2" ;;
*) die "there is no tool called '$1'" ;;
esac
