# shellcheck shell=bash
# A scratch folder for one run, and the promise that no process, mount or file of that run outlives it.

# Usage: open_scratch PARENT_FOLDER. Sets SCRATCH.
open_scratch() {
    SCRATCH=$(realpath "$(mktemp -d "$1/spoolfs.XXXXXX")")
    # Under root the database server runs as another user, who must reach its folder in here.
    chmod 711 "$SCRATCH"
    trap close_scratch EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
}

# Runs a command in a process group of its own, so that an interrupt can end all of it. It runs in the
# background because bash delays traps until a foreground command ends.
run_in_scratch() {
    local status=0
    TMPDIR=$SCRATCH setsid env --default-signal=INT,QUIT "$@" <&0 &
    SCRATCH_GROUP=$!
    wait "$SCRATCH_GROUP" || status=$?
    end_scratch_group
    return "$status"
}

end_scratch_group() {
    [[ -n ${SCRATCH_GROUP:-} ]] || return 0
    kill -KILL -- "-$SCRATCH_GROUP" 2>/dev/null || true
    wait "$SCRATCH_GROUP" 2>/dev/null || true
    SCRATCH_GROUP=
}

unmount_scratch_mounts() {
    local target
    while read -r _ target _; do
        printf -v target '%b' "${target//\\/\\0}"
        if [[ $target == "$SCRATCH"/* ]]; then
            fusermount3 -u -z -q "$target" || true
        fi
    done <<<"$(</proc/self/mounts)"
}

# Usage: stop_scratch_server PID_FILE. CONT is for a server that a test had frozen.
stop_scratch_server() {
    local pid children=()
    read -r pid 2>/dev/null <"$1" || return 0
    # A stale file may name a process that is no longer this server.
    [[ /proc/$pid/cwd -ef ${1%/*} ]] || return 0

    read -r -a children 2>/dev/null <"/proc/$pid/task/$pid/children" || true
    kill -QUIT "$pid" 2>/dev/null || true
    kill -CONT "$pid" "${children[@]}" 2>/dev/null || true
    for _ in {1..100}; do
        [[ -f $1 ]] || break
        sleep 0.05
    done
}

close_scratch() {
    local pid_file
    trap '' HUP INT TERM
    end_scratch_group
    unmount_scratch_mounts
    for pid_file in "$SCRATCH"/postgres-*/data/postmaster.pid; do
        stop_scratch_server "$pid_file"
    done
    rm -rf --one-file-system "$SCRATCH"
}
