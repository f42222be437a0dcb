# The parent of one attempt. It needs neither the server nor the launcher to keep the log, end what the command
# leaves behind and record how it went. It is a subreaper, so once it has exited none of the job is left.
#
# The arguments are the command. Descriptor 3 is the attempt's record, 4 and 5 are the two ends of the output pipe,
# and 6 and 7 those of a pipe for dd's tally. spawn.py sets the upper-case variables. The user's text is only ever data.

signals="HUP INT QUIT ABRT ALRM TERM USR1 USR2"

# Copies the pipe into files named for the offset at which they start. dd writes each read at once, where head
# would buffer, and ends by saying how far it got: "0+1 records in", "0+1 records out", "6 bytes copied".
# With POSIXLY_CORRECT it says that only once, and not at each USR1 too. $(...) would cost every job a full fork.
keep_log() {
    while :; do
        if [ $((LOG_END - LOG_START)) -ge "$SEGMENT" ]; then
            LOG_START=$LOG_END
            drop_old_segments
        fi
        room=$((LOG_START + SEGMENT - LOG_END))
        block=$((room < 16384 ? room : 16384))
        reads=$((room / block))
        POSIXLY_CORRECT=1 dd bs=$block count=$reads >>"log.$LOG_START" 2>&7 || {
            [ $? -le 2 ] || exec cat >/dev/null
            leave_gap || return 0
            continue
        }
        while read -r number unit _; do
            case $unit in
            records) [ $(($number)) -eq $reads ] || return 0 ;;
            byte*) break ;;
            esac
        done <&6
        LOG_END=$((LOG_END + number))
    done
}

# The disk is full, and the job goes on without its output until there is room. A gap of one byte tells readers so.
leave_gap() {
    echo tallied >&7
    while read -r line && [ "$line" != tallied ]; do :; done <&6
    if [ -s "log.$LOG_START" ] || [ "$LOG_START" != "$after_gap" ]; then
        LOG_START=$((LOG_START + $(stat -L -c %s "log.$LOG_START" || echo 0) + 1))
        LOG_END=$LOG_START after_gap=$LOG_START
        drop_old_segments
    fi
    until true >>"log.$LOG_START"; do
        [ "$(dd bs=16384 count=1 | wc -c)" != 0 ] || return 1
    done
}

drop_old_segments() {
    for file in log.[1-9]*; do
        [ -e "$file" ] && [ $((LOG_START - ${file#log.})) -gt "$TAIL" ] && rm -f "$file"
    done
}

# A shell drops or alters some variables, so each travels as the value of one of ours, which env unpacks.
enter_and_run='
    cd -P "$DIRECTORY" 2>/dev/null || { printf "dibs: cannot enter the directory %s\n" "$DIRECTORY"; exit 126; }
    exec env -S "$UNPACK" "$@"
'

# Only the command joins the cgroups, so that no limit, freeze or kill can cost us its log or its status.
become_command() {
    exec >&5 2>&5 5>&-
    IFS='
'
    set -f
    for file in $CGROUPS; do
        echo 0 >"$file" || { echo "dibs: the job could not join its cgroup."; exit 126; }
    done
    # The server may be shielded from memory kills. A job that inherited that would hang at its limit.
    read -r shield </proc/self/oom_score_adj && [ "$shield" -lt 0 ] && echo 0 >/proc/self/oom_score_adj
    until note started $keeper; do sleep 1; done 2>/dev/null
    umask "$UMASK"
    exec 3>&-
    if [ -z "$ACCOUNT" ]; then
        eval "$enter_and_run"
    else
        # Root ends here, and leaves the user neither the record nor a foothold in the spool.
        cd / && exec setpriv $ACCOUNT --init-groups /bin/sh -c "$enter_and_run" sh "$@"
    fi
}

find_leftovers() {
    children= leftovers=
    read -r children <"/proc/$$/task/$$/children"
    for child in $children; do
        [ "$child" = "$keeper" ] || leftovers="$leftovers $child"
    done
    [ -n "$leftovers" ]
}

told_to_stop() {
    while read -r key _; do
        [ "$key" = stopping ] && return 0
    done <"$RECORD"
    return 1
}

note() {
    printf '#\n%s %s\n' "$1" "$2" >&3
}

# systemd removes a scope's cgroups with its last process, which may be before any launcher has looked.
note_memory_kill() {
    while read -r key count; do
        [ "$key" = oom ] && times_at_limit=$count
        [ "$key" = oom_kill ] && [ "$count" != 0 ] && note oom && [ "$times_at_limit" = 0 ] && note below
    done <"$MEMORY_EVENTS"
}

# With the launcher gone, it may be that none will ever ask after this attempt.
remove_cgroups() {
    [ -n "$MEMORY_EVENTS" ] && note_memory_kill
    printf '%s\n' "$CGROUPS" | while read -r file; do rmdir "${file%/*}"; done
}

# The command shares our process group, and `kill 0` is a common way for a script to end.
trap '' $signals
{ exec <&4 3>&- 4<&- 5>&-; keep_log; } &
keeper=$!
trap : $signals
exec 4<&- 6<&- 7>&-

(become_command "$@")
status=$?
exec 5>&-
until note exited $status; do sleep 1; done # On a full disk, nothing but this shell knows it.
[ $status != 0 ] && [ -n "$MEMORY_EVENTS" ] && note_memory_kill

# The children of each one killed become ours in turn. During a stop they get their grace period instead.
while find_leftovers; do
    told_to_stop || kill -s KILL $leftovers
    sleep 0.05
done
until wait; do :; done
[ -z "$CGROUPS" ] || kill -0 "$LAUNCHER" || remove_cgroups

read -r uptime _ </proc/uptime
note ended "$uptime" && times >&3
exit $status
