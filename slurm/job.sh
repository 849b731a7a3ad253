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
        printf '%q ' sbatch --parsable "$@" | sed 's/ $//' && echo
        exit
    fi
    # What describes this job would pass for a description of the new one.
    for name in ${SLURM_JOB_ID:+"${!SLURM_@}" PMI_RANK PMIX_RANK}; do
        case $name in SLURM_CONF* | SLURM_CLUSTERS) ;; *) unset "$name" ;; esac
    done
    number=$(sbatch --parsable "$@") || exit
    echo "${number%%;*}"
)

# allotted_tasks: prints how many tasks the job has asked for. Slurm 23.02.0 to 23.02.4 may leave
# SLURM_NTASKS unset after --ntasks-per-node.
allotted_tasks() {
    echo "${SLURM_NTASKS:-$((${SLURM_JOB_NUM_NODES:-1} * ${SLURM_NTASKS_PER_NODE:-1}))}"
}

# plan_tasks: sets tasks, and in layout the options that tell srun where they go.
plan_tasks() {
    local nodes=${SLURM_JOB_NUM_NODES:-1} gpus
    tasks=$(allotted_tasks) layout=()
    # After --gpus or --gpus-per-task, the nodes need not have equal shares.
    if [ -n "$SLURM_GPUS_PER_TASK" ]; then
        gpus=$((tasks * ${SLURM_GPUS_PER_TASK##*:})) layout=(--gpus-per-task=1)
    elif [ -n "$SLURM_GPUS" ] && [ "$nodes" -gt 1 ]; then
        gpus=${SLURM_GPUS##*:} layout=(--gpus-per-task=1)
    elif [ "${SLURM_GPUS_ON_NODE:-0}" -gt 0 ]; then
        gpus=$((nodes * SLURM_GPUS_ON_NODE)) layout=("--ntasks-per-node=$SLURM_GPUS_ON_NODE")
    fi
    # A process drives one GPU, so more of them would share a GPU, and fewer would leave some idle.
    if [ -n "$gpus" ] && [ "$gpus" != "$tasks" ]; then
        tasks=$gpus
        # Unbound, the processes of a node share its CPUs out themselves.
        layout+=(--overcommit --cpu-bind=none)
        unset SLURM_NTASKS_PER_NODE SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK
        export SLURM_NTASKS=$tasks SLURM_NPROCS=$tasks
    fi
    # srun does not inherit --cpus-per-task.
    layout+=("--ntasks=$tasks" ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
}

# launch ARGUMENT...: runs smart on the allocation. On SIGUSR1, SIGTERM or preemption it lets the
# processes store their work, and requeues the job.
launch() {
    local launcher=() layout tasks signalled='' child status=0
    # A job that was submitted from the shell of srun --pty has inherited that shell's rank.
    unset PMI_RANK PMIX_RANK
    prepare
    # After sbatch --export=NONE, srun would hand the processes nothing of what prepare has set.
    export SLURM_EXPORT_ENV=ALL
    plan_tasks
    if [ "$tasks" -gt 1 ] && [ "$mpi" = mpirun ]; then
        launcher=(mpirun --bind-to none -np "$tasks")
        # mpirun would fill the slots that the job has asked for, and not go by its GPUs.
        [ "${SLURM_GPUS_ON_NODE:-0}" = 0 ] || launcher+=(--oversubscribe --map-by node)
    elif [ "$tasks" -gt 1 ]; then
        launcher=(srun "--mpi=$mpi" --kill-on-bad-exit "${layout[@]}")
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
