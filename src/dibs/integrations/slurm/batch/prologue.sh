# What a job of sbatch or srun does before it becomes its script. prologue.py adds the calls of these functions.
# It is POSIX sh, so that it runs wherever the job does. Its own names begin with dibs_, to spare the user's variables.

dibs_fail() {
    printf 'sbatch: error: %s\n' "$1" >&2
    exit 1
}

dibs_identify() {
    SLURM_JOB_ID=${DIBS_JOB_ID%_*}
    if [ -n "${DIBS_TASK_ID-}" ]; then
        export SLURM_ARRAY_JOB_ID="$DIBS_ARRAY_ID" SLURM_ARRAY_TASK_ID="$DIBS_TASK_ID"
        SLURM_JOB_ID=$((dibs_first_number + DIBS_ARRAY_ID * dibs_tasks_to_a_job + DIBS_TASK_ID))
    fi
    [ "$DIBS_ATTEMPT" = 1 ] || export SLURM_RESTART_COUNT=$((DIBS_ATTEMPT - 1))
    [ -z "${SLURM_GPUS_ON_NODE-}" ] || export SLURM_JOB_GPUS="${CUDA_VISIBLE_DEVICES-}"
    dibs_host=$(uname -n)
    SLURM_JOB_NODELIST=${DIBS_PEERS:-$dibs_host}
    SLURM_JOB_UID=$(id -u)
    export SLURM_JOB_ID SLURM_JOB_NODELIST SLURM_JOB_UID SLURM_JOBID="$SLURM_JOB_ID" SLURM_TASK_PID=$$
    export SLURM_NODELIST="$SLURM_JOB_NODELIST" SLURMD_NODENAME="${SLURM_JOB_NODELIST%%,*}" TMPDIR="${TMPDIR:-/tmp}"
    export DIBS_SLURM_JOB="$DIBS_JOB_ID"
}

# Nothing of a job outlives its script, so each folder is removed by the user's next job on the machine.
dibs_make_folder() {
    dibs_stem=/tmp/dibs-slurm.$dibs_host # Containers may share /tmp, but not pids.
    set --
    for dibs_old in "$dibs_stem".[0-9]*.??????; do
        dibs_pid=${dibs_old%.*}
        [ -d "/proc/${dibs_pid##*.}" ] || [ ! -O "$dibs_old" ] || set -- "$@" "$dibs_old"
    done
    [ $# = 0 ] || rm -rf "$@" 2>/dev/null
    DIBS_SLURM_FOLDER=$(mktemp -d "$dibs_stem.$$.XXXXXX") || dibs_fail "There is no room for the job's script in /tmp."
    export DIBS_SLURM_FOLDER PATH="$DIBS_SLURM_FOLDER:$PATH"
}

# NAME TEXT...
dibs_write() {
    dibs_file=$DIBS_SLURM_FOLDER/$1
    shift
    printf %s "$@" >"$dibs_file" || dibs_fail "There is no room for the job's script in /tmp."
}

# WHAT FILE. The line that it prints is what `dibs logs` shows.
dibs_prepare() {
    case $2 in
    /*) dibs_file=$2 ;;
    *) dibs_file=$PWD/$2 ;;
    esac
    [ -d "${dibs_file%/*}/" ] || mkdir -p "${dibs_file%/*}"
    if [ -p "$dibs_file" ]; then
        true
    elif [ "$SLURM_OPEN_MODE" = a ]; then
        true >>"$dibs_file"
    else
        true >"$dibs_file"
    fi || dibs_fail "The job's $1 cannot be written to $dibs_file, so its script was not run."
    printf "sbatch: The job's %s: %s\n" "$1" "$dibs_file"
}

dibs_check_input() {
    [ -r "$1" ] || dibs_fail "The job's input $1 cannot be read, so its script was not run."
}

# TIME_LIMIT, or 0. Dibs stops a job by sending SIGTERM to all of it, which this watcher notes among the script's errors.
# It has a session of its own, as a script may end with `kill 0`. Dibs kills it once the script has ended.
dibs_note_a_stop() {
    : "$(setsid sh -c '
        note() {
            late=$(($(date +%s) - began - limit))
            [ "$limit" != 0 ] && [ $late -gt -5 ] && [ $late -lt 30 ] && why=" DUE TO TIME LIMIT" || why=
            echo "sbatch: error: *** JOB $SLURM_JOB_ID ON $SLURMD_NODENAME CANCELLED AT $(date +%FT%T)$why ***"
            kill -s KILL 0
        }
        limit=$1 began=$(date +%s)
        trap "" HUP USR1 USR2
        trap note TERM
        exec >&3 3>&- # The job goes on from here.
        while [ -d "/proc/$2" ]; do sleep 600 & wait; done
    ' dibs-watcher "$1" $$ 3>&2 2>/dev/null &)"
}

# SIGNAL SECONDS. The timer is no child of the script, which might wait for all of those.
dibs_warn_script() {
    ( (trap '' HUP USR1 USR2 && sleep "$2" && kill -"$1" $$) >/dev/null 2>&1 &)
}

# srun sends this one.
dibs_warn_tasks() {
    export DIBS_SLURM_SIGNAL="$1 $(($(date +%s) + $2))"
}
