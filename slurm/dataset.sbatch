#!/bin/bash
# The dataset alone: sbatch [OPTION...] slurm/dataset.sbatch CONFIG [--set KEY=VALUE]...
#SBATCH --job-name=smart-dataset
#SBATCH --requeue --open-mode=append
set -eo pipefail
# Slurm runs a copy of this script.
SMART_SLURM=${SMART_SLURM:-$(dirname "$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)")}
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

launch dataset --config "$@"
