//! One simulation: what its files say, short of the marks and samples themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::marks::Predicted;
use smart_core::{Error, JobId, Setup};
use smart_dataset::Location;

use crate::codes::case::Case;
use crate::codes::config::Config;
use crate::codes::{dragonfly, hybrid, link_stats, lp_groups};
use crate::discover::{Found, discover};
use crate::error::of_input;
use crate::fields::MAX_LINE;
use crate::files::{Folder, Origin, has_intervals, share_origin};
use crate::{InputFile, MarkFile, Placement, RunOptions, Samples, Topology, link_table};

/// A run as it was when it was opened. It is small, and can be sent to other processes.
///
/// Datasets store a hash of its JSON, so a change to its fields makes them build every run again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its name.
    pub name: String,
    /// Its folder.
    pub source: String,
    /// The user's notes.
    pub labels: BTreeMap<String, String>,
    /// The files with marks; at least one.
    pub marks: Vec<MarkFile>,
    /// The port samples. A run that has them has a topology too.
    pub samples: Option<Samples>,
    /// The machine's ports.
    pub topology: Option<Topology>,
    /// Where the workload slots sit.
    pub placement: Placement,
    /// Bytes per nanosecond of local, global and terminal links.
    pub bandwidths: Option<[f64; 3]>,
    /// What is known of the jobs.
    pub workloads: BTreeMap<JobId, Workload>,
    /// What a surrogate predicted, beyond what the marks say themselves.
    pub predicted: Predicted,
    /// What was guessed or left out.
    pub warnings: Vec<String>,
}

/// What a job is called, by the workload file or by the user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    /// Its name.
    pub name: String,
    /// Its size, where the workload file gives it.
    pub ranks: Option<usize>,
}

impl Run {
    /// Finds the run's files, and reads all but the marks and samples.
    pub fn open(options: &RunOptions) -> Result<Self, Error> {
        Ok(Self::open_with_case(options)?.0)
    }

    /// About how many bytes its marks and samples have, once they are unpacked.
    pub fn content_bytes(&self) -> u64 {
        const USUAL_PACKING: u64 = 8;
        let samples = self.samples.iter().flat_map(|samples| &samples.files).map(|one| &one.file);
        let files = self.marks.iter().map(|marks| &marks.file).chain(samples);
        let is_packed = |file: &InputFile| file.is_compressed() || file.is_parquet();
        files.map(|file| file.size * if is_packed(file) { USUAL_PACKING } else { 1 }).sum()
    }

    /// Refuses a run with so many `jobs` and with samples, unless its marks say where each rank is.
    /// Every job would be given the ports of the first terminals.
    pub fn check_placed(&self, jobs: usize) -> Result<(), Error> {
        match self.marks.iter().find(|marks| !marks.places_ranks()) {
            Some(marks) if jobs > 1 && self.samples.is_some() => Err(marks.file.error(format!(
                "the run has {jobs} jobs, and nothing says which ports are whose; add the column \
                 `terminal`, or give the run `samples = []` in the config to use its marks alone"
            ))),
            _ => Ok(()),
        }
    }

    /// Opens the run, and also returns its case. An allocation that cannot be read is left out with a
    /// warning, since the marks place their own jobs.
    pub fn open_with_case(options: &RunOptions) -> Result<(Self, Case), Error> {
        options.check()?;
        let folder = Folder::list(Location::parse(&options.path).map_err(of_input)?)?;
        let mut found = discover(&folder, options)?;
        if found.marks.is_empty() {
            let cause = "no iteration marks here: expected iteration-logs, the simulator's output \
                         with MARK_ lines, or a marks table";
            return Err(Error::bad_input(cause).at(&folder.location));
        }
        let dates = count_dates_from_start(&mut found)?;
        note_intervals(&mut found)?;
        let mut case = Case::of(found.network, found.workloads, &folder, options)?;
        let config = case.config.as_ref();
        let mut warnings = found.warnings;
        // What is said of the whole run makes one warning.
        let mut notes = Vec::new();
        if let Some(file) = found.almost_links.filter(|_| config.is_none()) {
            let cause = "if this is the links table, it needs the columns router, port and kind";
            return Err(file.error_in_line(0, cause));
        }
        let wiring =
            Wiring { folder: &folder, config, links: found.links, named: options.links.is_some() };
        let (topology, samples) = match found.samples {
            Some((kind, files)) => {
                let topology = wiring.topology(&mut warnings)?;
                let samples = Samples::open(kind, files, &topology, options, &mut warnings)?;
                (Some(topology), Some(samples))
            }
            None => {
                let note = "no port samples, so only history-only models can use this run";
                notes.extend(options.samples.is_none().then(|| note.to_owned()));
                (wiring.if_present(&mut warnings)?, None)
            }
        };
        let placement = match config {
            // A marks table names terminals, not slots.
            _ if found.marks[0].is_table() => Placement::one_to_one(),
            Some(config) => {
                let slots = lp_groups::slots(config)?;
                if slots.is_guess && samples.is_some() {
                    return Err(config.file.error(
                        "LPGROUPS has no nw-lp, and several types of LP that could run the workload, \
                         so it is unknown which ports are a job's; rename the right one to nw-lp",
                    ));
                }
                warnings.extend(slots.warning.map(|warning| format!("{}: {warning}", config.file)));
                slots.placement
            }
            None => {
                let note =
                    "no network config, so the marks' workload slots are taken for terminals";
                notes.push(note.to_owned());
                Placement::one_to_one()
            }
        };
        notes.extend(dates);
        if !notes.is_empty() {
            warnings.push(format!("{}: {}", folder.location, notes.join("; ")));
        }

        let placement = placement.within(topology.as_ref());
        if !case.setup.jobs.is_empty() {
            match case.allocate(&folder, &placement) {
                Err(error) if !error.is_bad_input() => return Err(error),
                Err(error) => warnings.push(format!("{error}; jobs without marks are not placed")),
                Ok(()) => {}
            }
        }
        let config = case.config.as_ref();
        let run = Self {
            name: options.run_name(),
            labels: options.labels.clone(),
            placement,
            bandwidths: config.map_or(Ok(None), dragonfly::bandwidths)?,
            workloads: named_workloads(&case.setup, options)?,
            predicted: predicted(config, options)?,
            source: folder.location.to_string(),
            marks: found.marks,
            samples,
            topology,
            warnings,
        };
        Ok((run, case))
    }
}

/// Gives the timestamps of marks and samples one origin. Returns what the user should know of it.
fn count_dates_from_start(found: &mut Found) -> Result<Option<String>, Error> {
    let marks = found.marks.iter_mut().map(|marks| (&mut marks.file, "end_ns"));
    let samples = found.samples.iter_mut().flat_map(|(_, files)| files);
    Ok(match share_origin(marks.chain(samples.map(|file| (file, "time_ns"))).collect())? {
        Origin::Unmoved => None,
        Origin::Moved(date) => {
            Some(format!("times are dates, and count from {date}, where iteration 0 starts"))
        }
        Origin::Mixed => Some(
            "only some of the times are dates, so they count from 1970, in steps of about 256 ns"
                .to_owned(),
        ),
    })
}

/// Parquet's intervals have lost what is below a millisecond, which may be a whole iteration.
fn note_intervals(found: &mut Found) -> Result<(), Error> {
    let marks = found.marks.first().map(|marks| (&marks.file, "end_ns"));
    let samples = found.samples.iter().filter_map(|(_, files)| Some((files.first()?, "time_ns")));
    for (file, column) in marks.into_iter().chain(samples) {
        if has_intervals(file, column)? {
            found.warnings.push(format!(
                "{file}: {column} is an INTERVAL, of which Parquet keeps whole milliseconds; for \
                 finer times, write nanoseconds as integers"
            ));
        }
    }
    Ok(())
}

/// The sources of a topology.
struct Wiring<'a> {
    folder: &'a Folder,
    config: Option<&'a Config>,
    links: Option<InputFile>,
    named: bool,
}

impl Wiring<'_> {
    /// A link file that the user named; else the connection files; else a link file that was found.
    fn topology(&self, warnings: &mut Vec<String>) -> Result<Topology, Error> {
        let lacking = match self.config.filter(|_| !self.named) {
            Some(config) if let Some(model) = other_model(config) => config.file.error(format!(
                "the wiring of the network model {model} is not read; describe the ports in a \
                 links table, or give the run `samples = []` in the config to use its marks alone"
            )),
            Some(config) => {
                dragonfly::check_supported(config)?;
                match dragonfly::connection_files(config, self.folder) {
                    Ok(files) => return dragonfly::topology(config, files),
                    Err(error) if !error.is_bad_input() => return Err(error),
                    Err(error) => error,
                }
            }
            None => Error::bad_input(
                "the network config (a .conf with a PARAMS block, or its YAML) is missing; name \
                 it with --set dataset.network=FILE, or name a link file in the run's `links`",
            )
            .at(&self.folder.location),
        };
        let file = self.links.as_ref().ok_or_else(|| lacking.clone())?;
        if let Some(header) = file.head(MAX_LINE)?.header(&link_table::COLUMNS) {
            return link_table::read(file, &header);
        }
        let content = file.read_all()?;
        if link_stats::has_ports(&content[..content.len().min(MAX_LINE)]) == Some(false) {
            // Where half of the exact wiring lies at hand, the other half is worth asking for.
            let has_half = self.folder.files.iter().any(|file| file.base_name().ends_with("inter"));
            if !self.named && (self.config.is_some() || has_half) {
                return Err(lacking);
            }
            warnings.push(format!(
                "{file}: it has no port numbers, so a router with global links to several others \
                 gets no peers for them; the network config and its connection files give those"
            ));
        }
        link_stats::read(file, &content)
    }

    /// Marks alone need no topology, but one that is there is stored and checked.
    fn if_present(&self, warnings: &mut Vec<String>) -> Result<Option<Topology>, Error> {
        let Some(config) = self.config.filter(|_| !self.named) else {
            return self.links.as_ref().map(|_| self.topology(warnings)).transpose();
        };
        match (dragonfly::connection_files(config, self.folder), other_model(config)) {
            (Err(error), _) if !error.is_bad_input() => Err(error),
            (Err(_), _) => Ok(None),
            (Ok(_), None) => self.topology(warnings).map(Some),
            (Ok(_), Some(model)) => {
                let note = format!("the wiring of the network model {model} is not read");
                warnings.push(format!("{}: {note}", config.file));
                Ok(None)
            }
        }
    }
}

/// The network model, unless it is the one whose connection files are understood.
fn other_model(config: &Config) -> Option<&str> {
    lp_groups::model(config).filter(|model| *model != lp_groups::DALLY)
}

fn named_workloads(
    setup: &Setup,
    options: &RunOptions,
) -> Result<BTreeMap<JobId, Workload>, Error> {
    let mut workloads = BTreeMap::new();
    for job in &setup.jobs {
        workloads.insert(job.job, Workload { name: job.workload.clone(), ranks: Some(job.ranks) });
    }
    for (job, name) in &options.workloads {
        let cause = |_| {
            Error::bad_input(format!("`workloads` has the key {job:?}, not a job number"))
                .at(&options.path)
        };
        let unnamed = Workload { name: String::new(), ranks: None };
        name.clone_into(
            &mut workloads.entry(JobId(job.parse().map_err(cause)?)).or_insert(unnamed).name,
        );
    }
    Ok(workloads)
}

fn predicted(config: Option<&Config>, options: &RunOptions) -> Result<Predicted, Error> {
    let iterations = match (&options.predicted_iterations, config) {
        (None, Some(config)) if options.predicted_ns.is_none() => {
            hybrid::predicted_iterations(config)?
        }
        (given, _) => given.clone().unwrap_or_default(),
    };
    Ok(Predicted { iterations, times: options.predicted_ns.clone().unwrap_or_default() })
}
