//! The inputs that the simulator's command line names.

use std::path::Path;

/// The flags that change the traffic, besides those that name the workload and the allocation.
const TRAFFIC_FLAGS: [&str; 5] = [
    "--payload_sz",
    "--mean_interval",
    "--max_gen_data",
    "--workload_period_file",
    "--workload_timer_file",
];

/// What a command such as `mpirun model-net-mpi-replay FLAGS... -- CONFIG` says. The files are
/// absolute, and none where it names none that is there, as when a script starts the simulator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// The network config.
    pub network: Option<String>,
    /// The workload file.
    pub workload_file: Option<String>,
    /// The allocation file.
    pub allocation: Option<String>,
    /// A digest of whatever else in it may change the traffic; 0 without any.
    pub traffic: u64,
}

impl CommandLine {
    /// Reads the words of a command that starts in the working folder.
    pub fn of(words: &[String]) -> Self {
        let value = |flag: &str| value_of(words, flag);
        let after_dashes =
            words.iter().rposition(|word| word == "--").and_then(|at| words.get(at + 1));
        let mut traffic = 0;
        for flag in TRAFFIC_FLAGS {
            if let Some(value) = value(flag) {
                let content = file(value).and_then(|path| std::fs::read(path).ok());
                let given =
                    [flag.as_bytes(), content.as_deref().unwrap_or(value.as_bytes())].concat();
                traffic ^= xxhash_rust::xxh3::xxh3_64(&given);
            }
        }
        let network = after_dashes.and_then(|name| file(name));
        // A script may choose its inputs by any of its arguments.
        if network.is_none() && !words.is_empty() {
            traffic ^= xxhash_rust::xxh3::xxh3_64(words.join("\0").as_bytes());
        }
        Self {
            network,
            workload_file: value("--workload_conf_file").and_then(file),
            allocation: value("--alloc_file").and_then(file),
            traffic,
        }
    }
}

/// The value of a flag among the simulator's words, of which the last counts.
pub(super) fn value_of<'a>(words: &'a [String], flag: &str) -> Option<&'a str> {
    words.iter().rev().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='))
}

fn file(name: &str) -> Option<String> {
    let path = std::path::absolute(name).ok().filter(|_| Path::new(name).is_file())?;
    Some(path.display().to_string())
}
