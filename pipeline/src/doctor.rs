//! What this machine has, and how to get what it lacks.

use std::process::{Command, Stdio};

use serde::Serialize;
use smart_cluster::Processes;
use smart_dataset::{Location, Store};
use smart_model::{Device, Gpu};

use crate::pipeline::Pipeline;

/// A program that is asked something gets this long.
const SECONDS: &str = "30";

/// One thing that a machine should have.
#[derive(Serialize)]
pub struct Check {
    /// What it is.
    pub name: &'static str,
    /// Whether it is there.
    pub ok: bool,
    /// Whether the config cannot run without it.
    pub needed: bool,
    /// What was found, and if that is not enough, what to do.
    pub detail: String,
}

type Finding = Result<String, String>;

impl Pipeline<'_> {
    /// Checks this machine, and the store at `url`, the config's `out` or else this folder.
    pub fn doctor(&self, url: Option<&str>) -> Vec<Check> {
        let settings = self.config.settings();
        let check = |name, needed, finding: Finding| Check {
            name,
            ok: finding.is_ok(),
            needed,
            detail: finding.unwrap_or_else(|cause| cause),
        };
        vec![
            check("build", false, Ok(build())),
            check("MPI", false, mpi(self.processes)),
            check("GPU", settings.train.device == Device::Cuda, gpu()),
            check("GPT-2", false, gpt2(&settings.model.llm)),
            check("store", true, store(url.or(self.config.out.as_deref()).unwrap_or("."))),
            check("Slurm", false, slurm()),
        ]
    }
}

/// What a program prints, or else why it failed.
fn ask(program: &str, arguments: &[&str]) -> Finding {
    let mut command = Command::new("timeout");
    // Open MPI starts two processes in a container, or on one core, only if it is told to.
    let allowed = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ];
    command.args([SECONDS, program]).args(arguments).envs(allowed.map(|name| (name, "1")));
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| format!("timeout: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let cause = text.lines().find(|line| line.contains(char::is_alphabetic)).unwrap_or_default();
    match output.status.code() {
        Some(0) => Ok(text),
        Some(124) => Err(format!("{program} gave no answer in {SECONDS} s")),
        Some(127) => Err(format!("{program} is not on the PATH")),
        _ => Err(format!("{program} failed: {cause}")),
    }
}

/// What this binary was built with, and without.
fn build() -> String {
    let parts = [
        ("MPI", smart_cluster::mpi_library().map(|library| format!("MPI ({library})"))),
        ("CUDA", cfg!(feature = "cuda").then(|| "CUDA".to_owned())),
        ("Vulkan", cfg!(feature = "wgpu").then(|| "Vulkan".to_owned())),
    ];
    let has = Vec::from_iter(parts.iter().filter_map(|part| part.1.as_deref()));
    let lacks = Vec::from_iter(parts.iter().filter(|part| part.1.is_none()).map(|part| part.0));
    let mut text = format!("smart {}", env!("CARGO_PKG_VERSION"));
    if cfg!(feature = "portable") {
        text += ", the portable build";
    }
    if !has.is_empty() {
        text += &format!(", with {}", has.join(" and "));
    }
    if !lacks.is_empty() {
        text += &format!(", without {}", lacks.join(" or "));
    }
    text
}

fn mpi(processes: &Processes) -> Finding {
    if !cfg!(feature = "mpi") {
        let advice = smart_cluster::HOW_TO_GET_MPI;
        return Err(format!(
            "this binary was built without MPI, and runs as one process. {advice}"
        ));
    }
    if let count @ 2.. = processes.count() {
        return Ok(format!("{count} processes are connected"));
    }
    let binary = std::env::current_exe().map_err(|error| error.to_string())?.display().to_string();
    match ask("mpirun", &["-n", "2", &binary, "count-processes"]) {
        Ok(text) if text.lines().any(|line| line == "2") => {
            Ok("mpirun starts two processes that find each other".to_owned())
        }
        Ok(_) => {
            Err("mpirun's processes do not find each other. Load the MPI that smart was built with"
                .to_owned())
        }
        Err(cause) => Err(format!(
            "{cause}. For several processes, load your MPI's module or install openmpi-bin"
        )),
    }
}

fn gpu() -> Finding {
    let needs = if cfg!(feature = "cuda") {
        "the NVIDIA driver, and the CUDA toolkit's NVRTC and headers"
    } else {
        "the portable build, or one with `--features smart/cuda`"
    };
    let advice = format!("Training uses the CPU. A GPU takes {needs}");
    let of_one = |gpu: Gpu| gpu.probe().map(|()| format!("{gpu} multiplies rightly"));
    let tried = smart_model::gpus().and_then(|all| all.into_iter().map(of_one).collect());
    tried.map(|all: Vec<String>| all.join("; ")).map_err(|cause| format!("{cause}. {advice}"))
}

fn gpt2(name: &str) -> Finding {
    match smart_model::cached(name).map_err(|error| error.to_string())? {
        Some(folder) => Ok(format!("{name} is in {}", folder.display())),
        None => Err(format!(
            "{name} is not cached. The first training downloads it; for nodes without a network, \
             run `smart fetch` here"
        )),
    }
}

fn store(url: &str) -> Finding {
    let advice = match Location::parse(url) {
        Ok(Location::S3 { .. }) => {
            "Check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the credentials"
        }
        _ => "Choose a folder that you can write to, on a disk with room",
    };
    let checked = Store::open(url).and_then(|store| store.check().map(|()| store));
    checked
        .map(|store| format!("{store} can be written and read"))
        .map_err(|error| format!("{error}. {advice}"))
}

fn slurm() -> Finding {
    let partitions = ask("sinfo", &["--noheader", "--format", "%R"]).map_err(|cause| {
        format!("{cause}. Only slurm/ and `sweep --slurm` need it; use them on a login node")
    })?;
    let partitions = Vec::from_iter(partitions.split_whitespace()).join(", ");
    let offered = ask("srun", &["--mpi=list"])?;
    let spoken = match smart_cluster::mpi_library() {
        None => return Ok(format!("partitions: {partitions}")),
        Some(library) if library.contains("Open MPI") => "pmix",
        Some(library) if library.contains("CRAY") => "cray_shasta",
        // The other descendants of MPICH.
        Some(_) => "pmi2",
    };
    match offered.contains(spoken) {
        true => Ok(format!(
            "partitions: {partitions}; srun has {spoken}, for mpi={spoken} in slurm/site.sh"
        )),
        false => Err(format!(
            "partitions: {partitions}; srun lacks {spoken}. Set mpi=mpirun in slurm/site.sh"
        )),
    }
}
