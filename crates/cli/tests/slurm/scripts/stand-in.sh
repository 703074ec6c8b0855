#!/usr/bin/env bash
# Just enough of Slurm's commands to run arrays at once on this machine. Each task's state is a file.
set -eu
queue=$RIG/queue
mkdir -p "$queue"

set_state() {
    echo "$SLURM_ARRAY_JOB_ID|$SLURM_ARRAY_TASK_ID|$1|None|$SLURM_JOB_NAME" >"$RIG/state.$BASHPID"
    mv "$RIG/state.$BASHPID" "$queue/${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
}

sbatch() {
    export SLURM_ARRAY_JOB_ID=$$ SLURM_ARRAY_TASK_ID SLURM_JOB_NAME
    for argument; do
        case $argument in
            --version | --test-only) return ;;
            --job-name=*) SLURM_JOB_NAME=${argument#*=} ;;
            --array=*) last=${argument##*-} ;;
        esac
    done
    if rm "$RIG/busy" 2>/dev/null; then
        echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
        exit 1
    fi
    if ((last >= ${MAX_ARRAY_SIZE:-1001})); then
        echo "sbatch: error: Batch job submission failed: Invalid job array specification" >&2
        exit 1
    fi
    for ((SLURM_ARRAY_TASK_ID = 0; SLURM_ARRAY_TASK_ID <= last; SLURM_ARRAY_TASK_ID++)); do
        set_state RUNNING
        (
            exec >/dev/null 2>&1
            if sh "${*: -1}"; then set_state COMPLETED; else set_state FAILED; fi
        ) &
    done
    echo "$SLURM_ARRAY_JOB_ID"
}

case ${0##*/} in
    sbatch) sbatch "$@" ;;
    squeue) cat "$queue"/* 2>/dev/null || true ;;
    scancel) printf '%s\n' "$@" >>"$RIG/cancelled" ;;
    scontrol) echo "MaxArraySize            = ${MAX_ARRAY_SIZE:-1001}" ;;
esac
