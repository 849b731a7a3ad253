//! `smart doctor`: what this machine has, and how to mend what it lacks.

use std::process::{Command, Stdio};

use serde::Serialize;
use smart_dataset::Store;
use smart_model::{Device, Hardware};

use crate::Processes;
use crate::config::Config;
use crate::render::Output;

/// A program that is asked something gets this long.
const SECONDS: &str = "30";

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// Whether the config cannot run without it.
    needed: bool,
    /// What was found, and if that is not enough, what to do.
    detail: String,
}

type Finding = Result<String, String>;

pub(super) fn doctor(url: Option<&str>, config: &Config, processes: &Processes) -> Output {
    let settings = config.settings();
    let findings = [
        ("MPI", false, mpi(processes)),
        ("GPU", settings.train.device == Device::Cuda, gpu()),
        ("GPT-2", false, gpt2(&settings.model.llm)),
        ("store", true, store(url.or(config.out.as_deref()).unwrap_or("."))),
        ("Slurm", false, slurm()),
    ];
    let checks = findings.map(|(name, needed, finding)| Check {
        name,
        ok: finding.is_ok(),
        needed,
        detail: finding.unwrap_or_else(|cause| cause),
    });
    let line = |Check { name, ok, needed, detail }: &Check| {
        format!(
            "{name:6} {:8} {detail}",
            if *ok {
                "ok"
            } else if *needed {
                "failed"
            } else {
                "missing"
            }
        )
    };
    let status = checks.iter().any(|check| check.needed && !check.ok).into();
    let text = Vec::from_iter(checks.iter().map(line)).join("\n");
    Output { status, ..Output::new(&serde_json::json!({ "checks": checks }), text) }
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

fn mpi(processes: &Processes) -> Finding {
    if !cfg!(feature = "mpi") {
        return Err(
            "this binary was built without MPI, and runs as one process. Build it with the \
            default features"
                .to_owned(),
        );
    }
    if let count @ 2.. = processes.collective().count() {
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
    let advice = "Training uses the CPU. A GPU takes a binary built with `--features smart/cuda`, \
        the NVIDIA driver, and the CUDA toolkit's NVRTC";
    let chosen = Hardware::choose(Device::Cuda, 1, 0).map(|_| "CUDA has a GPU".to_owned());
    chosen.map_err(|error| {
        format!("{}. {advice}", error.to_string().trim_start_matches("train.device is cuda, but "))
    })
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
    let advice = match url.starts_with("s3://") {
        true => "Check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the credentials",
        false => "Choose a folder that you can write to, on a disk with room",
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
    match ask("srun", &["--mpi=list"])?.contains("pmix") {
        true => Ok(format!("partitions: {partitions}; srun has pmix")),
        false => Err(format!(
            "partitions: {partitions}; srun lacks pmix. Set mpi=pmi2 or mpi=mpirun in slurm/site.sh"
        )),
    }
}
