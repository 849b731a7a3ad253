# Submitting and launching, for every script. The site's settings must be read first.
# shellcheck shell=bash disable=SC2154

# submit cpu|gpu ARGUMENT...: calls sbatch with the site's options, and prints the job's number.
submit() {
    local nodes=$1 number
    shift
    case $nodes in
    cpu) set -- "${job_options[@]}" "${cpu_options[@]}" "$@" ;;
    gpu) set -- "${job_options[@]}" "${gpu_options[@]}" "$@" ;;
    *) echo "train_on is '$nodes', not cpu or gpu" >&2 && return 2 ;;
    esac
    number=$(sbatch --parsable "$@") || return
    echo "${number%%;*}"
}

# launch ARGUMENT...: runs smart on the allocation. On SIGUSR1 or SIGTERM it lets the processes
# checkpoint, and requeues the job.
launch() {
    local launcher=() signalled='' child status=0
    prepare
    if [ "${SLURM_NTASKS:-${SLURM_JOB_NUM_NODES:-1}}" -gt 1 ]; then
        # srun does not inherit --cpus-per-task.
        launcher=(srun "--mpi=$mpi" --kill-on-bad-exit ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
        [ "$mpi" != mpirun ] || launcher=(mpirun --bind-to none)
    fi
    "${launcher[@]}" "$smart" "$@" ${interface:+--set "dataflow.interface=$interface"} &
    child=$!
    # Launchers pass SIGUSR1 on, whereas SIGTERM makes them kill.
    trap 'signalled=yes; kill -USR1 "$child" 2>/dev/null || true' USR1 TERM
    # A signal ends a wait early.
    while wait "$child" && status=0 || status=$?; kill -0 "$child" 2>/dev/null; do :; done
    wait "$child" 2>/dev/null && status=0
    trap - USR1 TERM
    # A job that was cancelled is no longer running, and must stay cancelled.
    if [ -n "$signalled" ] && [ "$status" != 0 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "${max_requeues:-20}" ]; then
        local job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
        if [ "$(squeue --noheader --jobs "$job" --format %T)" = RUNNING ]; then
            echo "requeueing job $job" >&2
            scontrol requeue "$job"
        fi
    fi
    return "$status"
}
