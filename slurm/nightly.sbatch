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

# The next night comes first, so that no failure of this one can end the series.
if [ -z "$(squeue --me --noheader --name "$SLURM_JOB_NAME" --states PENDING)" ]; then
    begin=$(date --date "$nightly_at" +%FT%T)
    submit "$train_on" --job-name "$SLURM_JOB_NAME" --begin "$begin" "$SMART_SLURM/nightly.sbatch" "$@" ||
        echo "error: the next night could not be scheduled" >&2
fi
launch nightly "$@"
