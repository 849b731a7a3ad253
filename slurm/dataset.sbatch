#!/bin/bash
# The dataset alone: sbatch [OPTION...] slurm/dataset.sbatch CONFIG [--set KEY=VALUE]...
#SBATCH --job-name=smart-dataset
#SBATCH --requeue --signal=B:USR1@120 --open-mode=append
set -eo pipefail
if [ -z "$SMART_SLURM" ]; then
    # Slurm runs a copy of this script, but knows the command that named it.
    command=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)
    SMART_SLURM=$(dirname "${command%%.sbatch*}")
fi
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

launch dataset --config "$@"
