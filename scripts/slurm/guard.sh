# shellcheck shell=bash
# Turns the guard on for the rest of a SLURM job. In a batch file, ahead of srun:
#
#     source PREFIX/share/libguard/slurm/guard.sh
#
# It sets LD_PRELOAD, GUARD_DIR, GUARD_RUN and GUARD_LAUNCH, and LIBGUARD_BIN to the folder of the
# commands. "guard_report" prints the report of this attempt. Under pyxis it adds a folder to PATH.
# If the guard cannot run, the job ends here.

if [ -z "${BASH_VERSION:-}" ]; then
    echo "guard: guard.sh needs bash; begin the batch file with #!/bin/bash" >&2
    exit 2
fi

# As printf. In any other locale, %q lets direction characters through.
libguard_say() {
    local LC_ALL=C
    # shellcheck disable=SC2059 # the callers' formats are constants
    printf "guard: $1\n" "${@:2}" >&2
}

# PREFIX/bin, or the build of the checkout that this file lies in. A copy elsewhere goes by PATH.
libguard_find_commands() {
    local here folder
    here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
    for folder in "$here/../../build/bin" "$here/../../../bin"; do
        if [[ -x $folder/guard ]]; then
            readlink -f "$folder"
            return
        fi
    done
    if folder=$(guard path prefix 2>/dev/null); then
        echo "$folder/bin"
        return
    fi
    libguard_say 'no guard command belongs to %q, and none is on PATH' "$here"
    return 1
}

libguard_setting() {
    "$LIBGUARD_BIN/guard" run -- printenv "$1"
}

# A job that another job submits inherits the names that were made up for that one.
libguard_name_logs() {
    local job=${SLURM_JOB_ID:-}
    [[ -n $job ]] || return 0
    if [[ -z ${GUARD_DIR:-} || $GUARD_DIR == "${LIBGUARD_JOB_DIR:-}" ]]; then
        export GUARD_DIR=$PWD/guard-logs/$job
        export LIBGUARD_JOB_DIR=$GUARD_DIR
    fi
    if [[ -z ${GUARD_RUN:-} || $GUARD_RUN == "${LIBGUARD_JOB_RUN:-}" ]]; then
        export GUARD_RUN=$job.${SLURM_RESTART_COUNT:-0}
        export LIBGUARD_JOB_RUN=$GUARD_RUN
    fi
}

# For the batch files. A job that another job submits would wait for that one's first node.
libguard_choose_master() {
    local first_port=20000 port_count=10000 nodes
    if [[ -z ${MASTER_ADDR:-} || $MASTER_ADDR == "${LIBGUARD_JOB_MASTER:-}" ]]; then
        nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST") || return
        export MASTER_ADDR=${nodes%%$'\n'*}
        export LIBGUARD_JOB_MASTER=$MASTER_ADDR
    fi
    if [[ -z ${MASTER_PORT:-} || $MASTER_PORT == "${LIBGUARD_JOB_PORT:-}" ]]; then
        export MASTER_PORT=$((first_port + SLURM_JOB_ID % port_count))
        export LIBGUARD_JOB_PORT=$MASTER_PORT
    fi
}

# After "sbatch --export=NONE" or a list, srun gives its tasks only what these variables name.
libguard_reach_tasks() {
    local setting names
    names=$(compgen -e | grep -E '^(LD_PRELOAD|GUARD_.*|SIM_.*)$' | paste -sd,)
    for setting in SLURM_EXPORT_ENV SRUN_EXPORT_ENV; do
        case ,${!setting:-ALL}, in
        *,[Aa][Ll][Ll],*) ;;
        ,[Nn][Oo][Nn][Ee], | ,[Nn][Ii][Ll],) export "$setting=$names" ;;
        *) export "$setting=${!setting},$names" ;;
        esac
    done
}

# Only where srun has pyxis, the one in that folder goes ahead of it.
libguard_reach_containers() {
    local folder
    folder=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/pyxis
    [[ $(command srun --help 2>/dev/null) == *--container-image* ]] || return 0
    export LIBGUARD_BIN
    [[ $(type -P srun) == "$folder/srun" ]] || export PATH=$folder:$PATH
}

libguard_turn_on() {
    local name value
    LIBGUARD_BIN=$(libguard_find_commands) || return
    libguard_name_logs
    for name in LD_PRELOAD GUARD_DIR GUARD_RUN GUARD_LAUNCH ${GUARD_SUPPRESS:+GUARD_SUPPRESS}; do
        value=$(libguard_setting "$name") || return
        export "$name=$value"
    done
    # Empty, it makes each command a launch of its own: at a prompt, one runs, fixes and runs again.
    [[ $- != *i* ]] || export GUARD_LAUNCH=
    if ! mkdir -p "$GUARD_DIR" 2>/dev/null || [[ ! -w $GUARD_DIR ]]; then
        libguard_say 'cannot write logs in %q; set GUARD_DIR to a shared folder' "$GUARD_DIR"
        return 1
    fi
    libguard_reach_tasks
    libguard_reach_containers
    libguard_say 'on; for the report, now or later: %q report %q --run %q' \
        "$LIBGUARD_BIN/guard" "$GUARD_DIR" "$GUARD_RUN"
}

# shellcheck disable=SC2120 # flags such as --json are optional
guard_report() {
    "$LIBGUARD_BIN/guard" report "$GUARD_DIR" --run "$GUARD_RUN" "$@"
}

if ! libguard_turn_on; then
    # A shell from salloc stays open.
    [[ $- == *i* ]] || exit 2
    return 2
fi
