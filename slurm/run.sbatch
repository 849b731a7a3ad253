#!/bin/bash
# The whole run: sbatch [OPTION...] slurm/run.sbatch CONFIG [--set KEY=VALUE]...
#SBATCH --job-name=smart-run
#SBATCH --requeue --signal=B:USR1@120 --open-mode=append
set -eo pipefail
# Slurm runs a copy of this script.
SMART_SLURM=${SMART_SLURM:-$(dirname "$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)")}
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

launch run "$@"
