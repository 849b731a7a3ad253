# Reads the site's settings and the functions. SMART_SLURM must name this folder.
# shellcheck shell=bash

export SMART_SLURM
# The release archive and a checkout have the binary here.
PATH=$PATH:$SMART_SLURM/../bin:$SMART_SLURM/../target/release
# shellcheck source=slurm/site.sh
. "${SMART_SITE:-$SMART_SLURM/site.sh}"
# shellcheck source=slurm/job.sh
. "$SMART_SLURM/job.sh"
