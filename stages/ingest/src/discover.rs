//! Which files of a run are read, and as what.

use std::collections::HashSet;

use smart_core::Error;

use crate::codes::{above, network};
use crate::fields::MAX_LINE;
use crate::files::{Folder, hive, join_partitions, join_parts};
use crate::recorded::{Naming, StepLog};
use crate::role::{KEYS, MARK_SEARCH, Role, is_mark_log, sample_kind_by_name};
use crate::{InputFile, MarkFile, RunOptions, SampleKind};

const MARKS_ALONE: &str = "to use the marks alone, give the run `samples = []` in the config";
/// In a run without samples, so many tables that could have been meant for them get a warning.
const NAMED_TABLES: usize = 3;

/// The files of a run. Those that the options name replace those found.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) marks: Vec<MarkFile>,
    /// In a run without those, the logs of a real application's steps.
    pub(crate) steps: Vec<InputFile>,
    /// In a run without either, why a file that may have been meant for them is not read.
    pub(crate) almost_marks: Option<Error>,
    pub(crate) samples: Option<(SampleKind, Vec<InputFile>)>,
    pub(crate) network: Option<InputFile>,
    pub(crate) links: Option<InputFile>,
    /// In a run with samples and no links, a table of routers and ports that is neither.
    pub(crate) almost_links: Option<InputFile>,
    pub(crate) workloads: Option<InputFile>,
    /// The files that may say where named workloads have their parameters.
    pub(crate) texts: Vec<InputFile>,
    /// The settings one folder above the run, if its workload file is among them.
    pub(crate) above: Vec<InputFile>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Default)]
struct Candidates {
    naming: Naming,
    steps: Vec<InputFile>,
    marks: Vec<MarkFile>,
    samples: Vec<(SampleKind, InputFile)>,
    networks: Vec<InputFile>,
    links: Vec<InputFile>,
    workloads: Vec<InputFile>,
    almost_samples: Vec<InputFile>,
    others: Vec<InputFile>,
    unreadable: Vec<(InputFile, Error)>,
}

pub(crate) fn discover(folder: &Folder, options: &RunOptions) -> Result<Found, Error> {
    let mut all = Candidates::of(folder, options)?;
    let mut warnings = all.excuse_unreadable(options)?;
    let copies = all.take_copies(options);
    warnings.extend(copies.iter().map(|file| format!("{file}: taken for a backup; not read")));

    all.choose_marks(folder, options)?;

    if let Some(patterns) = &options.samples {
        let with_kind = |file: InputFile| {
            let kind = SampleKind::recognise(&file.head(MAX_LINE)?).or(sample_kind_by_name(&file));
            Ok((kind.unwrap_or(SampleKind::Table), file))
        };
        let files = named(folder, patterns)?.into_iter();
        all.samples = files.map(with_kind).collect::<Result<_, Error>>()?;
    } else if all.samples.is_empty() {
        if let Some(name) = folder.folders.iter().find(|name| name.contains("stats-output")) {
            let path = format!("{}/{name}/ross-stats-analysis-lps.bin", folder.location);
            return Err(
                Error::bad_input(format!("the sample file is missing; {MARKS_ALONE}")).at(path)
            );
        }
        let note = "it has the columns router and port, but no time_ns; not read as samples";
        warnings.extend(all.almost_samples.first().map(|file| format!("{file}: {note}")));
        let note =
            "it is no CSV or Parquet table with the columns router, port and time_ns; not read";
        let tables = all.others.iter().filter(|file| file.is_table() || is_foreign_table(file));
        // ROSS writes its own statistics there in every simulation.
        let tables = tables.filter(|file| file.base_name() != "ross.csv");
        warnings.extend(tables.take(NAMED_TABLES).map(|file| format!("{file}: {note}")));
    }
    // The files of one table share their fate, so one of each folder is looked at.
    let marks = all.marks.iter().map(|marks| &marks.file).chain(&all.steps);
    let mut tables = Vec::from_iter(marks.chain(all.samples.iter().map(|(_, file)| file)));
    tables.extend(&all.links);
    tables.dedup_by_key(|file| (hive::root(&file.name), file.is_parquet()));
    for file in tables {
        folder.check_not_logged(file)?;
    }
    let lacks_links = !all.samples.is_empty() && all.links.is_empty() && options.links.is_none();
    let almost_links = all.almost_samples.pop().filter(|_| lacks_links);

    let almost_marks = all.almost_marks()?;
    let above = all.add_settings_above(folder, options)?;
    let mut networks = match &options.network {
        Some(name) => named(folder, std::slice::from_ref(name))?,
        None => network::distinct(all.networks, folder)?,
    };
    // An experiment of one variant so far has that variant's marks in a folder below its configs.
    if let Some((variant, _)) = all.marks.first().and_then(|marks| marks.file.name.split_once('/'))
    {
        above::keep_config_of(variant, &mut networks);
    }
    let workloads = match &options.workload_file {
        Some(name) => named(folder, std::slice::from_ref(name))?,
        None => likeliest_workloads(all.workloads),
    };
    let may_list_paths = |file: &InputFile| {
        file.size < MAX_LINE as u64
            && !file.is_copy()
            && !file.is_table()
            && file.extension() != "json"
    };
    all.others.retain(|file| !workloads.is_empty() && may_list_paths(file));
    Ok(Found {
        warnings,
        almost_links,
        marks: all.marks,
        steps: all.steps,
        almost_marks,
        texts: all.others,
        above,
        samples: samples(folder, all.samples, options.samples.is_some())?,
        network: single(folder, "network", networks)?,
        links: links(folder, all.links, options)?,
        workloads: single(folder, "workload_file", workloads)?,
    })
}

impl Candidates {
    fn of(folder: &Folder, options: &RunOptions) -> Result<Self, Error> {
        let mut all = Self { naming: Naming::of(options)?, ..Self::default() };
        let mut files = Vec::new();
        for file in &folder.files {
            match file.clone().recognised() {
                Ok(file) => files.push(file),
                Err(error) => all.unreadable.push((file.clone(), error)),
            }
        }
        let is_all_named = options.marks.is_some() && options.samples.is_some();
        for file in join_partitions(&folder.location, files, &KEYS, &mut all.unreadable) {
            if let Err(error) = all.consider(&file, !is_all_named) {
                all.unreadable.push((file, error));
            }
        }
        if !is_all_named {
            all.check_parts()?;
        }
        Ok(all)
    }

    fn consider(&mut self, file: &InputFile, is_checked: bool) -> Result<(), Error> {
        let list = match Role::of(file, &self.naming)? {
            Role::Marks(marks) => {
                self.marks.push(*marks);
                return Ok(());
            }
            Role::Samples(kind) => {
                self.samples.push((kind, file.clone()));
                return Ok(());
            }
            Role::Steps => &mut self.steps,
            Role::Network => &mut self.networks,
            Role::Links => &mut self.links,
            Role::Workloads => &mut self.workloads,
            Role::AlmostSamples => &mut self.almost_samples,
            Role::Other if is_checked => file.check_claims().map(|()| &mut self.others)?,
            Role::Other => &mut self.others,
        };
        list.push(file.clone());
        Ok(())
    }

    /// Keeps the files that the options name, or else those of the best kind.
    fn choose_marks(&mut self, folder: &Folder, options: &RunOptions) -> Result<(), Error> {
        let Some(patterns) = &options.marks else {
            prefer(&mut self.marks, |marks| !marks.is_table());
            prefer(&mut self.marks, |marks| !marks.is_output());
            if !self.marks.is_empty() {
                self.steps.clear();
            }
            prefer(&mut self.steps, |file| !file.is_copy());
            prefer(&mut self.steps, InputFile::is_table);
            // An application may print the same lines to several logs, which would count twice.
            if let ([first, second, ..], Some(_)) = (&self.steps[..], &options.pattern) {
                let cause = format!(
                    "both {} and {} have lines that match the pattern; name one with --marks, or \
                     several in the order in which they were written",
                    first.name, second.name
                );
                return Err(Error::bad_input(cause).at(&folder.location));
            }
            return Ok(());
        };
        (self.marks, self.steps) = (Vec::new(), Vec::new());
        for file in named(folder, patterns)? {
            let head = file.head(MARK_SEARCH)?;
            let marks = MarkFile::recognise(&file, &head, is_mark_log(&file));
            if let Some(marks) = marks.filter(|_| !self.naming.is_for_steps()) {
                self.marks.push(marks);
            } else if StepLog::of(&head, &self.naming, false)?.is_some() {
                self.steps.push(file);
            } else {
                let lack = StepLog::lack(&head, &self.naming).map(|lack| format!(": {lack}"));
                return Err(file.error(format!(
                    "the file has no iteration marks{}",
                    lack.unwrap_or_default()
                )));
            }
        }
        match (self.marks.first(), self.steps.first()) {
            (Some(marks), Some(file)) => {
                Err(file.error(format!("its columns are not those of {}", marks.file.name)))
            }
            _ => Ok(()),
        }
    }

    /// In a run without marks, what the likeliest table lacks.
    fn almost_marks(&self) -> Result<Option<Error>, Error> {
        let is_needed =
            self.marks.is_empty() && self.steps.is_empty() && self.naming.pattern.is_none();
        for file in self.others.iter().filter(|file| file.is_table() && is_needed) {
            if let Some(lack) = StepLog::lack(&file.head(MAX_LINE)?, &self.naming) {
                return Ok(Some(file.error(format!("no iteration marks here: {lack}"))));
            }
        }
        Ok(None)
    }

    /// Gives a CODES run the config and the workload file that it lacks from the folder above. Returns
    /// the settings there if the workload file is one of them.
    fn add_settings_above(
        &mut self,
        folder: &Folder,
        options: &RunOptions,
    ) -> Result<Vec<InputFile>, Error> {
        let lacks_config = self.networks.is_empty() && options.network.is_none();
        let lacks_workloads = self.workloads.is_empty() && options.workload_file.is_none();
        let is_simulated = self.marks.first().is_some_and(|marks| !marks.is_table());
        if !is_simulated || !(lacks_config || lacks_workloads) {
            return Ok(Vec::new());
        }
        let (run, files) = above::settings(folder)?;
        let mut above = Self::default();
        for file in &files {
            match file.clone().recognised().and_then(|file| above.consider(&file, false)) {
                Err(error) if !error.is_bad_input() => return Err(error),
                // It may be anybody's file.
                _ => {}
            }
        }
        if lacks_config {
            let mut configs = network::distinct(above.networks, folder)?;
            above::keep_config_of(&run, &mut configs);
            self.networks.extend(configs.pop().filter(|_| configs.is_empty()));
        }
        let workloads = likeliest_workloads(above.workloads);
        if !lacks_workloads || workloads.len() != 1 {
            return Ok(Vec::new());
        }
        self.workloads = workloads;
        self.others.extend(above.others.into_iter().filter(|file| !file.is_table()));
        Ok(files)
    }

    /// A table must not be read without one of its parts, whose header is damaged or differs.
    fn check_parts(&self) -> Result<(), Error> {
        let table_of = |file: &InputFile| {
            let columns = Vec::from_iter(hive::partitions(&file.name).map(|at| at.column));
            let is_part = file.name.contains('/') && hive::is_part(file.base_name());
            is_part.then(|| (hive::root(&file.name), columns))
        };
        let marks = self.marks.iter().filter(|marks| marks.is_table()).map(|marks| &marks.file);
        let known = marks.chain(self.samples.iter().map(|(_, file)| file)).chain(&self.links);
        let tables: HashSet<_> = known.filter_map(table_of).collect();
        for file in self.others.iter().chain(&self.almost_samples).chain(&self.steps) {
            let is_stray = file.is_table() && table_of(file).is_some_and(|it| tables.contains(&it));
            // Spark leaves an empty file for a part without rows.
            if is_stray && (file.is_parquet() || !file.head(1)?.bytes().is_empty()) {
                return Err(
                    file.error_in_line(0, "it lacks columns that the table's other parts have")
                );
            }
        }
        Ok(())
    }

    /// A file that cannot be read may be any of the run's, so it is an error. It gets a warning
    /// instead if the options, or the other files, leave nothing that it could be.
    fn excuse_unreadable(&self, options: &RunOptions) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        for (file, error) in &self.unreadable {
            let is_like_marks = |marks: &MarkFile| marks.file.extension() == file.extension();
            let may_be_marks = is_mark_log(file)
                || sample_kind_by_name(file).is_none()
                    && (self.marks.is_empty() || self.marks.iter().any(is_like_marks));
            let may_be_config = ["conf", "yaml", "yml"].contains(&file.extension().as_str());
            let is_needed = options.samples.is_none()
                || options.marks.is_none() && may_be_marks
                || options.network.is_none() && may_be_config;
            let is_backup = file.is_copy() && !self.marks.is_empty() && !self.samples.is_empty();
            if !error.is_bad_input() || is_needed && !is_backup {
                return Err(error.clone());
            }
            warnings.push(format!("{error}; not read"));
        }
        Ok(warnings)
    }

    /// Read beside its original, a backup would undo a correction.
    fn take_copies(&mut self, options: &RunOptions) -> Vec<InputFile> {
        let mut copies = Vec::new();
        if options.marks.is_none() && !self.marks.iter().all(|marks| marks.file.is_copy()) {
            let of_marks = self.marks.extract_if(.., |marks| marks.file.is_copy());
            copies.extend(of_marks.map(|marks| marks.file));
        }
        if options.samples.is_none() && !self.samples.iter().all(|(_, file)| file.is_copy()) {
            let of_samples = self.samples.extract_if(.., |(_, file)| file.is_copy());
            copies.extend(of_samples.map(|(_, file)| file));
        }
        copies
    }
}

fn is_foreign_table(file: &InputFile) -> bool {
    ["arrow", "feather", "h5", "ipc", "orc", "xlsx", "zip"].contains(&file.extension().as_str())
}

/// The files and tables that the options name.
fn named(folder: &Folder, patterns: &[String]) -> Result<Vec<InputFile>, Error> {
    let (mut all, mut unreadable) = (Vec::new(), Vec::new());
    for pattern in patterns {
        let files = folder.named(pattern)?.into_iter().map(InputFile::recognised);
        let files: Vec<InputFile> = files.collect::<Result<_, _>>()?;
        files.iter().try_for_each(InputFile::check_format)?;
        let is_filled = |file: &InputFile| file.size > 0 || !hive::is_part(file.base_name());
        let files = files.into_iter().filter(is_filled).collect();
        all.extend(join_partitions(&folder.location, files, &KEYS, &mut unreadable));
    }
    unreadable.into_iter().next().map_or(Ok(all), |(_, error)| Err(error))
}

fn single(
    folder: &Folder,
    key: &str,
    mut files: Vec<InputFile>,
) -> Result<Option<InputFile>, Error> {
    match &files[..] {
        [first, second, ..] => Err(ambiguous(folder, first, second, key)),
        _ => Ok(files.pop()),
    }
}

fn links(
    folder: &Folder,
    mut files: Vec<InputFile>,
    options: &RunOptions,
) -> Result<Option<InputFile>, Error> {
    match &options.links {
        Some(name) => files = named(folder, std::slice::from_ref(name))?,
        None => prefer(&mut files, |file| !file.base_name().starts_with("dragonfly-link-stats")),
    }
    let are_parts = |file: &InputFile| hive::is_part(file.base_name()) && !file.is_joined();
    if files.len() > 1
        && files.iter().all(are_parts)
        && let Some(table) = join_parts(&folder.location, &files)?
    {
        return Ok(Some(table));
    }
    if options.links.is_none() {
        // Link files of several simulations on one machine all say the same.
        files.dedup_by(|a, b| a.base_name() == b.base_name() && !a.is_joined());
    }
    single(folder, "links", files)
}

fn likeliest_workloads(mut files: Vec<InputFile>) -> Vec<InputFile> {
    let is_named = |file: &InputFile| file.base_name().to_lowercase().contains("load");
    prefer(&mut files, is_named);
    if files.len() > 1 && !is_named(&files[0]) {
        files.clear();
    }
    files
}

/// The files of the best kind.
fn samples(
    folder: &Folder,
    mut found: Vec<(SampleKind, InputFile)>,
    named: bool,
) -> Result<Option<(SampleKind, Vec<InputFile>)>, Error> {
    let Some(kind) = found.iter().map(|(kind, _)| *kind).min() else { return Ok(None) };
    let is_log = |kind| matches!(kind, SampleKind::Log | SampleKind::SparseLog);
    found.retain(|(other, _)| named || *other == kind || is_log(*other) && is_log(kind));
    match &found[..] {
        [(_, first), (_, second), ..] if kind == SampleKind::Binary && !named => {
            Err(ambiguous(folder, first, second, "samples"))
        }
        _ => Ok(Some((kind, found.into_iter().map(|(_, file)| file).collect()))),
    }
}

/// Keeps the items that pass `test`, if any does.
fn prefer<T>(items: &mut Vec<T>, test: impl Fn(&T) -> bool) {
    if items.iter().any(&test) {
        items.retain(test);
    }
}

fn ambiguous(folder: &Folder, first: &InputFile, second: &InputFile, key: &str) -> Error {
    let cause = format!(
        "both {} and {} could be the run's `{key}`; name one in the config, or pass each run's \
         own folder",
        first.name, second.name
    );
    Error::bad_input(cause).at(&folder.location)
}
