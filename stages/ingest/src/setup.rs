//! From a run's config, workload file and allocation to what a dataset keeps of them.

use std::collections::BTreeMap;

use smart_core::{Error, JobId, JobSetup, Setup};

use crate::codes::allocation;
use crate::codes::config::{Config, Setting};
use crate::codes::workloads::{JobLine, Parameters};
use crate::files::Folder;
use crate::options::RunOptions;
use crate::placement::Placement;

/// A setup without terminals.
pub(crate) fn of(
    config: Option<&Config>,
    lines: &BTreeMap<JobId, JobLine>,
    options: &RunOptions,
) -> Setup {
    let job = |(&job, line): (&JobId, &JobLine)| {
        let mut parameters = line.parameters.as_ref().map(Parameters::spelt).unwrap_or_default();
        if !line.arguments.is_empty() {
            parameters.insert("arguments".to_owned(), line.arguments.clone());
        }
        JobSetup {
            job,
            workload: options.workloads.get(&job.to_string()).unwrap_or(&line.name).clone(),
            ranks: line.ranks,
            iterations: line.parameters.as_ref().and_then(Parameters::iterations),
            parameters,
            digest: line.parameters.as_ref().map(Parameters::digest),
            terminals: Vec::new(),
        }
    };
    let named = |setting: &Setting| match setting.block.rsplit('/').next() {
        Some("params") | None => (setting.key.clone(), setting.value.clone()),
        Some(block) => (format!("{block}.{}", setting.key), setting.value.clone()),
    };
    Setup {
        settings: config.into_iter().flat_map(portable).map(named).collect(),
        machine: config.map(machine),
        jobs: lines.iter().map(job).collect(),
    }
}

/// Gives the jobs their terminals, if the folder has an allocation file.
pub(crate) fn allocate(
    setup: &mut Setup,
    folder: &Folder,
    placement: &Placement,
) -> Result<(), Error> {
    let sizes = Vec::from_iter(setup.jobs.iter().map(|job| job.ranks));
    for (job, nodes) in setup.jobs.iter_mut().zip(allocation::find(folder, &sizes)?) {
        let terminals = nodes.into_iter().map(|node| placement.terminal(node));
        job.terminals = terminals.collect::<Option<_>>().unwrap_or_default();
    }
    Ok(())
}

/// Paths differ between folders, and say nothing of a machine.
fn portable(config: &Config) -> impl Iterator<Item = &Setting> {
    let is_path =
        |setting: &Setting| setting.key.ends_with("connections") || setting.value.contains('/');
    config.settings.iter().filter(move |setting| !is_path(setting))
}

/// A digest of the network's settings.
pub(crate) fn machine(config: &Config) -> u64 {
    let settings: BTreeMap<&str, &str> = portable(config)
        .filter(|setting| setting.block == "params")
        .map(|setting| (setting.key.as_str(), setting.value.as_str()))
        .collect();
    xxhash_rust::xxh3::xxh3_64(format!("{settings:?}").as_bytes())
}
