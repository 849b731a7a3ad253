# Reads the site's settings and the functions. SMART_SLURM must name this folder.
# shellcheck shell=bash

# A job of sbatch --export=NONE inherits no variable, so submit names the site's file in an argument.
if [[ $1 = --site=* ]]; then
    SMART_SITE=${1#*=}
    shift
fi
SMART_SITE=$(readlink -m "${SMART_SITE:-$SMART_SLURM/site.sh}")
export SMART_SLURM SMART_SITE
# The release archive and a checkout have the binary here.
export PATH=$PATH:$SMART_SLURM/../bin:$SMART_SLURM/../target/release
# shellcheck source=slurm/site.sh
. "$SMART_SITE"
# shellcheck source=slurm/job.sh
. "$SMART_SLURM/job.sh"
