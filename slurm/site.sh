# Your site's settings. Every script reads this file, or the one that SMART_SITE names.
# shellcheck shell=bash disable=SC2034

# The binary: a path, or a name on the PATH.
smart=smart

# sbatch options of every job, such as (--account=lab --time=4:00:00).
job_options=()
# Those of a job on CPU nodes, such as (--partition=cpu --nodes=2 --ntasks-per-node=1 --cpus-per-task=32).
cpu_options=()
# Those of a job on GPU nodes. It starts one process for each GPU, and shares a node's CPUs out among
# them. Three CPUs keep one GPU busy.
gpu_options=(--gres=gpu:1 --cpus-per-task=4)
# Where a whole run, a sweep's trials and the nightly job go: cpu or gpu.
train_on=cpu

# How processes start: the value of `srun --mpi` that `smart doctor` names, or else mpirun.
mpi=pmix
# On nodes with several networks, the interface for the dataflow, such as ib0.
interface=

# How often a job requeues itself. One run that takes longer than a job to read would never be done.
max_requeues=20

# When the nightly job runs next: a time of day, or anything else that `date --date` reads.
nightly_at=02:00

# Runs before smart does: on the nodes, and where submit checks the config. Keep credentials out of
# this file: jobs inherit the AWS variables of the shell that submits them.
prepare() {
    # module load openmpi cuda
    # export HF_HOME=/scratch/$USER/huggingface
    :
}
