# Submitting and launching, for every script. The site's settings must be read first.
# shellcheck shell=bash disable=SC2154

# submit cpu|gpu ARGUMENT...: calls sbatch with the site's options, and prints the job's number.
# With dry_run set, it prints that call instead.
submit() (
    nodes=$1
    shift
    case $nodes in
    cpu) set -- "${job_options[@]}" "${cpu_options[@]}" "$@" ;;
    gpu) set -- "${job_options[@]}" "${gpu_options[@]}" "$@" ;;
    *) echo "train_on is '$nodes', not cpu or gpu" >&2 && exit 2 ;;
    esac
    if [ -n "$dry_run" ]; then
        printf 'sbatch --parsable' && printf ' %q' "$@" && echo
        exit
    fi
    # What describes this job would pass for a description of the new one.
    for name in ${SLURM_JOB_ID:+"${!SLURM_@}" PMI_RANK PMIX_RANK}; do
        case $name in SLURM_CONF* | SLURM_CLUSTERS) ;; *) unset "$name" ;; esac
    done
    number=$(sbatch --parsable "$@") || exit
    echo "${number%%;*}"
)

# launch ARGUMENT...: runs smart on the allocation. On SIGUSR1, SIGTERM or preemption it lets the
# processes store their work, and requeues the job.
launch() {
    local launcher=() signalled='' child status=0
    # A job that was submitted from the shell of srun --pty has inherited that shell's rank.
    unset PMI_RANK PMIX_RANK
    prepare
    # After sbatch --export=NONE, srun would hand the processes nothing of what prepare has set.
    export SLURM_EXPORT_ENV=ALL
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
    if [ "$status" != 0 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "${max_requeues:-20}" ]; then
        local job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
        # With a GraceTime, preemption signals the steps, and not this script.
        [[ $(scontrol show job "$job") != *PreemptTime=[0-9]* ]] || signalled=yes
        # A job that was cancelled is no longer running, and must stay cancelled.
        if [ -n "$signalled" ] && [ "$(squeue --noheader --jobs "$job" --format %T)" = RUNNING ]; then
            echo "requeueing job $job" >&2
            scontrol requeue "$job"
        fi
    fi
    return "$status"
}
