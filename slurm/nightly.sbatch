#!/bin/bash
# The nightly job, which schedules itself again: slurm/submit nightly CONFIG [--set KEY=VALUE]...
# Of the jobs of one name, one runs at a time.
#SBATCH --job-name=smart-nightly --dependency=singleton
#SBATCH --requeue --signal=B:USR1@120 --open-mode=append
set -eo pipefail
if [ -z "$SMART_SLURM" ]; then
    # Slurm runs a copy of this script, but knows the command that named it.
    command=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)
    SMART_SLURM=$(dirname "${command%%.sbatch*}")
fi
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

# Slurm finds the next such time of day itself. date fails for one that the clocks skip.
begin=${nightly_at#tomorrow }
[[ $begin =~ ^[0-9]{1,2}(:[0-9]{2}){1,2}$ ]] || begin=$(date --date "$nightly_at" +%FT%T) || begin=now+1day

# Where the site asks for nothing, the next job gets what this one was given on sbatch's command line.
limit=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %l) || limit=
like_this=(--partition "$SLURM_JOB_PARTITION" ${limit:+--time "$limit"} ${SLURM_JOB_QOS:+--qos "$SLURM_JOB_QOS"})
like_this+=(${SLURM_JOB_ACCOUNT:+--account "$SLURM_JOB_ACCOUNT"} ${SLURM_EXPORT_ENV:+--export "$SLURM_EXPORT_ENV"})
if [ "$train_on" = cpu ] && [ ${#cpu_options[@]} = 0 ]; then
    like_this+=(--nodes "$SLURM_JOB_NUM_NODES" --ntasks "$(allotted_tasks)")
    like_this+=(${SLURM_CPUS_PER_TASK:+--cpus-per-task "$SLURM_CPUS_PER_TASK"})
fi

next=("$train_on" --job-name "$SLURM_JOB_NAME" --begin "$begin" "$SMART_SLURM/nightly.sbatch" "--site=$SMART_SITE" "$@")
# The next night comes first, so that no failure of this one can end the series.
if [ -z "$(squeue --me --noheader --name "$SLURM_JOB_NAME" --states PENDING)" ]; then
    (job_options=("${like_this[@]}" "${job_options[@]}") && submit "${next[@]}") ||
        submit "${next[@]}" || echo "error: the next night could not be scheduled" >&2
fi
launch nightly "$@"
