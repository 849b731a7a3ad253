//! What started this process, as its environment tells.

/// One process of several that were started together.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) index: usize,
    /// None where only MPI knows.
    pub(super) count: Option<usize>,
}

impl Launch {
    /// None for a process on its own. Starting MPI there takes time, and fails on some login nodes.
    pub(super) fn find() -> Option<Self> {
        let (index, count) = match number("OMPI_COMM_WORLD_RANK") {
            Some(index) => (index, number("OMPI_COMM_WORLD_SIZE")),
            // MPICH's launcher sets this one, and Slurm does not.
            None if is_in_interactive_step() && number("MPI_LOCALNRANKS").is_none() => return None,
            None => {
                let index = number("PMI_RANK").or(number("PMIX_RANK"))?;
                (index, number("PMI_SIZE").or(number("SLURM_STEP_NUM_TASKS")))
            }
        };
        (count != Some(1)).then_some(Self { index, count })
    }
}

/// The tasks of the step of Slurm that this process is one of.
pub(super) fn step_tasks() -> Option<usize> {
    number("SLURM_STEP_NUM_TASKS").filter(|_| !is_in_interactive_step())
}

/// Whether `srun` itself started the processes, and not an `mpirun` within a step.
pub(super) fn is_task_of_srun() -> bool {
    let is_of_mpirun = number("OMPI_COMM_WORLD_RANK").or(number("MPI_LOCALNRANKS")).is_some();
    !is_of_mpirun && step_tasks().is_some_and(|tasks| tasks > 1)
}

/// Whether it was typed into the shell of `srun --pty`, whose rank it has only inherited. The tasks
/// of an `srun` within that shell have no terminal.
fn is_in_interactive_step() -> bool {
    number("SLURM_PTY_PORT").is_some()
        && number("SLURM_TASK_PID") != Some(std::process::id() as usize)
        && std::fs::File::open("/dev/tty").is_ok()
}

pub(super) fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}
