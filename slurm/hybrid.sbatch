#!/bin/bash
# A hybrid CODES run, which smart serve starts. In the run's folder:
#   sbatch [OPTION...] slurm/hybrid.sbatch [SERVE_OPTION...] -- [LAUNCHER...] SIMULATOR [ARGUMENT...]
#SBATCH --job-name=smart-hybrid
#SBATCH --open-mode=append
set -eo pipefail
if [ -z "$SMART_SLURM" ]; then
    # Slurm runs a copy of this script, but knows the command that named it.
    command=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)
    SMART_SLURM=$(dirname "${command%%.sbatch*}")
fi
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

if [[ " $* " != *" -- "?* ]]; then
    echo "error: the simulator's command must follow --" >&2
    exit 2
fi
prepare
# After sbatch --export=NONE, srun would not tell the simulator where the server is.
export SLURM_EXPORT_ENV=ALL
exec "$smart" serve "$@"
