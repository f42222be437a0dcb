# The first process of each Nomad task, in POSIX sh. It holds the command back until Dibs says go, passes on requests
# to stop, and ends what the command leaves behind, which Nomad would not. Standard output is the job's log. Standard
# error carries notes for Dibs, one to a line.
#
# script.py adds $user, $directory, $grace, $observed, $health_interval, $trailer, set_variables, run_command and
# run_health, and calls supervise. Dibs signals with numbers that no program sends to its own process group.

note() { printf '%s\n' "$*" >&2; }

find_own_cgroup() {
    while IFS=: read -r _ controllers path; do
        case $controllers:$path in
        memory:*"$NOMAD_ALLOC_ID"* | :*"$NOMAD_ALLOC_ID"*)
            [ -r "/sys/fs/cgroup/$controllers$path/cgroup.procs" ] && cgroup=/sys/fs/cgroup/$controllers$path
            ;;
        esac
    done </proc/self/cgroup
}

read_stat() {
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
    set -- ${stat##*) }
    state=$1 parent=$2 group=$3 ticks=$((${12} + ${13} + ${14} + ${15}))
}

# With no cgroup to list them, they are all in our pid namespace if it is our own, or else our process group.
find_members() {
    members=
    if [ -n "$cgroup" ]; then
        while read -r pid; do add_member; done <"$cgroup/cgroup.procs"
    else
        for pid in /proc/[0-9]*; do
            pid=${pid#/proc/}
            read_stat "$pid" && [ "$state" != Z ] && { [ $$ = 1 ] || [ "$group" = $$ ]; } && add_member
        done
    fi
    [ -n "$members" ]
}

add_member() {
    case $pid in
    $$ | "$PPID" | "$copier") ;;
    *) members="$members $pid" ;;
    esac
}

signal_members() { find_members && kill -s "$1" $members 2>/dev/null; }

ask_to_stop() {
    [ -z "$asked" ] || return 0
    asked=1
    [ -n "$exited" ] || note interrupted
    signal_members TERM
}

kill_all() {
    [ -n "$asked$evicted$exited" ] || note interrupted
    asked=1 killing=1
    signal_members KILL
}

# Nomad itself is ending the task. Its own kill, soon after ours, would miss whatever has left our process group.
be_evicted() {
    evicted=1
    signal_members TERM
    { sleep "$grace" && kill -s XCPU $$; } 6>&- &
}

is_root() {
    while read -r key _ uid _; do
        [ "$key" = Uid: ] && [ "$uid" = 0 ] && return 0
    done </proc/self/status
    return 1
}

# Descriptor 6 becomes the log. Nomad's pipe may be root's, and then the job could not open /dev/stdout.
open_log() {
    if [ ! -w /dev/stdout ] && mkfifo "$private/log" 2>/dev/null; then
        exec 4<>"$private/log" 5<"$private/log" 6>"$private/log" 4<&-
        (trap '' HUP ALRM TERM USR1 USR2 && exec cat <&5 5<&- 6>&-) &
        copier=$!
        exec 5<&-
    else
        exec 6>&1
    fi
}

enter_directory() {
    cd "$directory" 2>/dev/null && return
    [ "$PWD" = "${NOMAD_TASK_DIR%/local}" ] && cd "$NOMAD_TASK_DIR"
    printf 'dibs: %s is not on this node, or is closed to %s. Starting in %s instead.\n' "$directory" "$user" "$PWD"
}

# A shell starts what it puts in the background with two signals ignored. Only GNU's env can undo that.
launch() {
    set -- "$env" $restore_signals -- "$@"
    set_variables
    exec "$@"
}

check_health() {
    while :; do
        (run_health) >"$private/health" 2>&1 </dev/null &
        wait $! 2>/dev/null
        result=$? said=
        while read -r line || [ -n "$line" ]; do said=${line:-$said}; done <"$private/health"
        printf 'check %s %.500s\n' "$result" "$said" >&2
        sleep "$health_interval"
    done
}

# Nomad's own figures sample each process once a second, and so miss work that is done in many short ones.
meter_cpu() {
    read -r meter _ </proc/self/stat
    while :; do
        find_members
        total=0 ours=" $meter $checker "
        for pid in $members; do
            read_stat "$pid" || continue
            case $ours in
            *" $pid "* | *" $parent "*) ours="$ours$pid " ;;
            *) total=$((total + ticks)) ;;
            esac
        done
        note cpu $total
        sleep 0.5
    done
}

await_command() {
    while :; do
        woken=
        wait $main 2>/dev/null
        status=$?
        [ -n "$woken" ] && [ $status -gt 128 ] || break
    done
    exited=1
    note exited $status
}

# During a stop, leftovers have the grace period too. What we may not kill is left to Nomad.
sweep() {
    rounds=0
    while find_members; do
        if [ -z "$asked" ] || [ -n "$killing" ]; then
            kill -s KILL $members 2>/dev/null
            rounds=$((rounds + 1))
            [ $rounds -lt 200 ] || exit $status
        fi
        sleep 0.02
    done
    [ -z "$copier" ] || wait $copier
}

note_memory_kills() {
    for file in "$cgroup/memory.oom_control" "$cgroup/memory.events"; do
        [ -n "$cgroup" ] && [ -r "$file" ] || continue
        while read -r key count; do
            [ "$key" = oom_kill ] && note oom "$count" && return
        done <"$file"
    done
    [ $status != 137 ] || [ -n "$asked$evicted" ] ||
        echo "dibs: the command was killed. The usual cause is its memory limit, but this driver does not say."
}

supervise() {
    asked= killing= evicted= exited= go= cgroup= copier= checker= restore_signals= private=$NOMAD_TASK_DIR/.dibs
    trap 'woken=1 go=1' WINCH
    trap 'woken=1; ask_to_stop' PROF
    trap 'woken=1; kill_all' XCPU
    trap 'woken=1; be_evicted' SYS
    trap 'woken=1' HUP INT QUIT ALRM TERM USR1 USR2
    find_own_cgroup

    # Nomad starts a task again when its node has rebooted, or when someone tells it to.
    [ ! -e "$private" ] || { note restarted && exit 125; }
    [ "$user" = root ] || ! is_root || { note refused "$user is root on this node" && exit 125; }
    mkdir -m 700 "$private" || { note refused "its task folder could not be written to" && exit 125; }
    env=$(command -v env) timeout=$(command -v timeout)
    "$env" --default-signal "$env" >/dev/null 2>&1 && restore_signals=--default-signal
    open_log

    status=125
    until [ -n "$go$asked$evicted" ]; do
        sleep 1 6>&- &
        wait $! || kill $! 2>/dev/null
    done
    if [ -z "$asked$evicted" ]; then
        note started
        enter_directory
        (run_command) </dev/null >&6 2>&6 6>&- &
        main=$!
        exec 6>&-
        [ -z "$health_interval" ] || { check_health & checker=$!; }
        [ -z "$observed" ] || { meter_cpu & }
        await_command
    fi
    exec 6>&-
    sweep
    note_memory_kills
    times >&2
    note ended
    printf %s "$trailer"
    exit $status
}
