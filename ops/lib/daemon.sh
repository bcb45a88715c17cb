# shellcheck shell=bash
# Runs one detached process per folder, which holds its `pid` file and its `log`.
#
# Pids are reused, so the file also records the boot and the process's start time. A process that
# does not match on all three is someone else's and is never signalled.

# Prints "PID START BOOT"; fails if the process is gone or is a zombie that nobody has reaped.
process_identity() {
    local stat fields
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    # The command name may hold spaces, so fields are counted from its closing bracket.
    read -ra fields <<<"${stat##*) }"
    # A leader that exits before its other threads is a zombie while the ports are still held.
    [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] || return 1
    echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# daemon_pid FOLDER: prints the pid, or fails if the daemon is not running.
daemon_pid() {
    local recorded
    { read -r recorded <"$1/pid"; } 2>/dev/null || return 1
    [[ $(process_identity "${recorded%% *}") == "$recorded" ]] || return 1
    echo "${recorded%% *}"
}

daemon_running() {
    daemon_pid "$1" >/dev/null
}

# daemon_start FOLDER COMMAND...
daemon_start() {
    local folder=$1
    (
        cd "$folder" || exit
        close_inherited_files
        # Not a group leader, so setsid does not fork and the pid stays the same.
        exec setsid "${@:2}"
    ) </dev/null &>"$folder/log" &
    process_identity $! >"$folder/pid" || daemon_failed "$folder" "exited at once"
}

# A daemon that kept the caller's pipe or lock would block the caller for as long as it ran.
close_inherited_files() {
    local path descriptor
    for path in "/proc/$BASHPID/fd"/*; do
        descriptor=${path##*/}
        if ((descriptor > 2)); then
            exec {descriptor}>&-
        fi
    done
}

# daemon_await FOLDER PROBE...: returns once the probe succeeds.
daemon_await() {
    local folder=$1 limit=180 started=$SECONDS complaint
    until complaint=$("${@:2}" 2>&1); do
        daemon_running "$folder" || daemon_failed "$folder" "exited"
        ((SECONDS - started < limit)) || daemon_failed "$folder" "is silent after $limit s: $complaint"
        sleep 0.3
    done
}

daemon_failed() {
    tail -n 30 "$1/log" >&2
    die "${1##*/} $2 (see $1/log)"
}

# daemon_stop FOLDER: returns once the process is gone and its ports are free.
daemon_stop() {
    local folder=$1 signal pid deadline
    for signal in TERM KILL; do
        pid=$(daemon_pid "$folder") || break
        # It may have exited since the check.
        kill -s "$signal" "$pid" 2>/dev/null || true
        deadline=$((SECONDS + 30))
        while daemon_running "$folder" && ((SECONDS < deadline)); do
            sleep 0.1
        done
    done
    ! daemon_running "$folder" || die "${folder##*/} (pid $pid) survived SIGKILL"
    rm -f "$folder/pid"
}
