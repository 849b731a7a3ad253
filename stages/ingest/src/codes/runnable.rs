//! A case as the simulator's command names it, read the way that the simulator reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;
use smart_core::{Error, JobId, JobSetup, Marking, Nanos, Setup};
use smart_dataset::Location;
use xxhash_rust::xxh3::Xxh3;

use super::background::Background;
use super::config::Config;
use super::invocation::{Invocation, read_text};
use super::{allocation, case, hybrid, lp_groups, network, skeletons, workloads};
use crate::error::of_input;
use crate::files::{Folder, InputFile};

pub(super) const WORKLOAD_FILE: &str = "--workload_conf_file";
pub(super) const ALLOCATION_FILE: &str = "--alloc_file";
pub(super) const END: &str = "--end";
/// The flags that say where output goes, and where a short run has it.
pub(super) const OUTPUTS: [(&str, &str); 2] =
    [("--lp-io-dir", "lp-io"), ("--stats-path", "stats-output")];
/// CODES's own limit.
const MAX_JOBS: usize = 64;
/// CODES stops after an hour of simulated time, unless `--end` says otherwise.
const USUAL_END_NS: Nanos = 3.6e12;

/// A case in the working folder, with the command that simulates it.
pub struct RunnableCase {
    /// The command.
    pub command: Invocation,
    /// Its machine and all its jobs.
    pub setup: Setup,
    /// The jobs that do iterations.
    pub applications: Vec<Application>,
    /// The others.
    pub background: Background,
    /// When the command would stop the simulation, whether its jobs have ended or not.
    pub end_ns: Nanos,
    /// A digest that two cases share if they differ in their counts of iterations alone.
    pub digest: u64,
    /// By job.
    pub(super) lines: Vec<JobLine>,
    /// The files that the simulator opens, as it spells them, besides those of the lines.
    pub(super) inputs: BTreeSet<String>,
}

/// A job that does iterations.
#[derive(Clone, Debug)]
pub struct Application {
    /// Its number.
    pub job: JobId,
    /// Its name.
    pub workload: String,
    /// The iterations that it is to do.
    pub planned: u32,
    /// Every so many iterations, one does more work than the others.
    pub period: usize,
    /// Whether each iteration does more work than the one before.
    pub is_growing: bool,
    /// Whether its last mark is its end. If not, the end of an iteration is worked out from its marks.
    pub marks_its_end: bool,
}

/// A job's line of the workload file.
pub(super) struct JobLine {
    /// The ranks, the name, the service level and the interval.
    pub(super) fields: [String; 4],
    pub(super) slots: Vec<u32>,
    /// Its parameters, with its marks switched on, if the line could name a file of them.
    pub(super) json: Option<Value>,
    /// The job as it is with those.
    pub(super) marked: JobSetup,
}

impl RunnableCase {
    /// Reads what a command names. It refuses a case whose iterations cannot be timed.
    pub fn read(words: &[String]) -> Result<Self, Error> {
        let command = Invocation::of(words)?;
        let folder = Folder::list_top(Location::parse(".").map_err(of_input)?)?;
        let config = network::read(input(&folder, command.config())?, &folder)?;
        if !hybrid::predicted_iterations(&config).is_ok_and(|spans| spans.is_empty()) {
            let cause = "a surrogate is switched on, and samples must be simulated in full";
            return Err(config.file.error(cause));
        }

        let mut setup = case::setup_of(&config);
        let lists = command.value("--workload_json_files").map(|path| input(&folder, path));
        let paths = workloads::paths_by_name(lists.transpose()?.as_slice())?;
        let mut lines = read_lines(&command, &folder, &paths, &mut setup)?;
        let sizes = Vec::from_iter(setup.jobs.iter().map(|job| job.ranks));
        let slots = allocation::read(&input(&folder, command.required(ALLOCATION_FILE)?)?, &sizes)?;
        let placement = lp_groups::slots(&config)?.placement;
        for ((line, job), slots) in lines.iter_mut().zip(&mut setup.jobs).zip(slots) {
            job.terminals = slots.iter().filter_map(|&slot| placement.terminal(slot)).collect();
            line.slots = slots;
        }

        let mut case = Self {
            applications: applications(&lines, command.required(WORKLOAD_FILE)?)?,
            background: Background::of_command(&setup, &command)?,
            end_ns: command.number(END)?.unwrap_or(USUAL_END_NS),
            digest: 0,
            inputs: inputs(&command, &config, &paths),
            command,
            setup,
            lines,
        };
        case.digest = case.digest(&config, &paths)?;
        Ok(case)
    }

    fn digest(&self, config: &Config, paths: &BTreeMap<String, String>) -> Result<u64, Error> {
        let mut command = self.command.clone();
        for flag in [END, WORKLOAD_FILE, ALLOCATION_FILE, OUTPUTS[0].0, OUTPUTS[1].0] {
            command.set(flag, None);
        }
        let words = command.words();
        let settings = Vec::from_iter(config.settings.iter().map(|it| (&it.key, &it.value)));
        let mut jobs = Vec::new();
        for (line, job) in self.lines.iter().zip(&self.setup.jobs) {
            jobs.push((&job.workload, job.digest, &line.fields[2..], &line.slots));
        }
        // Samples of a simulator that has been rebuilt are those of another.
        let mut programs = Vec::new();
        for about in words.iter().filter_map(|word| program(word)?.metadata().ok()) {
            programs.push((about.len(), about.mtime()));
        }
        let mut hash = Xxh3::new();
        hash.update(&serde_json::to_vec(&(&words, settings, jobs, programs)).expect("it is JSON"));
        for path in self.inputs.iter().filter(|path| !paths.values().any(|json| json == *path)) {
            hash.update(read_text(path)?.as_bytes());
        }
        Ok(hash.digest())
    }
}

fn input(folder: &Folder, path: &str) -> Result<InputFile, Error> {
    let file = folder.get(path)?;
    file.ok_or_else(|| Error::bad_input("there is no such file").at(path))?.recognised()
}

/// The executable that a word of a command names, if it names one.
pub(super) fn program(word: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 > 0)
    };
    let folders = std::env::var_os("PATH").filter(|_| !word.contains('/')).unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(word));
    std::path::absolute(found.chain([word.into()]).find(is_program)?).ok()
}

/// Reads the workload file, and adds its jobs to the `setup`.
fn read_lines(
    command: &Invocation,
    folder: &Folder,
    paths: &BTreeMap<String, String>,
    setup: &mut Setup,
) -> Result<Vec<JobLine>, Error> {
    let path = command.required(WORKLOAD_FILE)?;
    let file = input(folder, path)?;
    // With UNION, a line must be a name.
    let may_name_files = command.value("--workload_type") != Some("conc-online");
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(read_text(path)?.trim_end().lines()) {
        let refuse = |cause: String| Error::bad_input(cause).at(path).on_line(number);
        let words = Vec::from_iter(text.split_whitespace().take(4).map(str::to_owned));
        let ranks = words.first().and_then(|word| word.parse().ok());
        let (Some(ranks @ 1..), Ok(fields)) = (ranks, <[String; 4]>::try_from(words)) else {
            return Err(refuse(
                "CODES needs ranks, a name, a service level and an interval".into(),
            ));
        };
        if lines.len() == MAX_JOBS {
            return Err(refuse(format!("CODES takes up to {MAX_JOBS} jobs")));
        }

        let name = &fields[1];
        let text = match workloads::is_json(name) {
            true => Some(read_text(name)?),
            false => workloads::of_named_workload(name, paths, &file, folder)?
                .map(|json| json.recognised()?.text())
                .transpose()?,
        };
        let id = JobId(lines.len() as u32);
        let describe = |json| workloads::describe(id, ranks, name, fields[2..].join(" "), json);
        let job = describe(text.as_deref());
        let mut json = None;
        if let Some(text) = text.as_ref().filter(|_| may_name_files && job.iterations.is_some()) {
            json = serde_json::from_str::<Value>(text).ok().filter(|it| it["jobs"].is_object());
        }
        if let Some(json) = &mut json {
            json["jobs"]["cfg"]["app"] = skeletons::skeleton(&job).into();
            if job.marking == Marking::Never {
                json["jobs"]["cfg"]["show_iterations"] = true.into();
            }
        }
        let marked = json.as_ref().map(Value::to_string);
        let marked = describe(marked.as_deref().or(text.as_deref()));
        setup.jobs.push(job);
        lines.push(JobLine { fields, slots: Vec::new(), json, marked });
    }
    Ok(lines)
}

fn applications(lines: &[JobLine], path: &str) -> Result<Vec<Application>, Error> {
    let mut applications = Vec::new();
    for (number, JobLine { marked: job, .. }) in (1..).zip(lines) {
        if job.is_synthetic() {
            continue;
        }
        let name = job.job.name(Some(&job.workload));
        let refuse = |cause: String| Error::bad_input(cause).at(path).on_line(number);
        let Some(planned) = job.iterations else {
            return Err(refuse(format!(
                "no file of parameters says how many iterations {name} does. Its file must be valid \
                 JSON with a count above 0; for an installed workload, copy its JSON file into this folder"
            )));
        };
        if job.marking == Marking::Never {
            return Err(refuse(format!(
                "{name} writes no marks, so no sample can show its pace; simulate this case in full"
            )));
        }
        applications.push(Application {
            job: job.job,
            workload: job.workload.clone(),
            planned,
            period: skeletons::long_iterations(job).map_or(1, |long| long.period),
            is_growing: job.marking == Marking::Growing,
            marks_its_end: job.marking != Marking::Meaningless,
        });
    }
    if applications.is_empty() {
        return Err(Error::bad_input("it has no application, so nothing ends").at(path));
    }
    Ok(applications)
}

/// The files that the command, the config and UNION's list name, but for programs and for the jobs'.
fn inputs(
    command: &Invocation,
    config: &Config,
    paths: &BTreeMap<String, String>,
) -> BTreeSet<String> {
    let mut command = command.clone();
    command.set(WORKLOAD_FILE, None);
    command.set(ALLOCATION_FILE, None);
    let mut names = BTreeSet::from_iter(paths.values().cloned());
    names.insert(command.config().to_owned());
    for word in command.words() {
        if program(&word).is_none() {
            names.insert(word.split_once('=').map_or(&*word, |(_, value)| value).to_owned());
        }
    }
    let beside = Path::new(command.config()).parent().unwrap_or(Path::new(""));
    let here = std::env::current_dir().unwrap_or_default();
    for setting in &config.settings {
        // A YAML config may include others.
        let source = Path::new(&setting.path);
        names.insert(source.strip_prefix(&here).unwrap_or(source).display().to_string());
        for name in setting.value.split(',') {
            names.extend([name.to_owned(), beside.join(name).display().to_string()]);
        }
    }
    names.retain(|name| Path::new(name).is_file());
    names
}
