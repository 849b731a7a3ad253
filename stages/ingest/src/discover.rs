//! Which file of a run is what, by content.
//!
//! CODES's own names count too, the other way round: a file that has such a name and not the
//! content is an error later on, and is never just overlooked.

use crate::codes::config::Config;
use crate::codes::{link_stats, workloads};
use crate::fields::MAX_LINE;
use crate::files::Folder;
use crate::{Error, InputFile, MarkFile, RunOptions, SampleKind, link_table};

/// On standard output the first mark may come this late.
const MARK_SEARCH: usize = 4 << 20;

/// The files of a run. Those that the options name replace those found.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) marks: Vec<MarkFile>,
    pub(crate) samples: Option<(SampleKind, Vec<InputFile>)>,
    pub(crate) network: Option<InputFile>,
    pub(crate) links: Option<InputFile>,
    pub(crate) workloads: Option<InputFile>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Default)]
struct Candidates {
    marks: Vec<MarkFile>,
    samples: Vec<(SampleKind, InputFile)>,
    networks: Vec<InputFile>,
    links: Vec<InputFile>,
    workloads: Vec<InputFile>,
}

pub(crate) fn discover(folder: &Folder, options: &RunOptions) -> Result<Found, Error> {
    let mut all = Candidates::default();
    for file in &folder.files {
        if let Err(error) = all.consider(file) {
            // An archive or a table that has nothing to do with the run may well be broken.
            let is_ours = is_mark_log(file) && options.marks.is_none()
                || sample_kind_by_name(file).is_some() && options.samples.is_none();
            if is_ours || file.plain_name() == file.name && !file.name.ends_with(".parquet") {
                return Err(error);
            }
        }
    }
    // Read beside its original, a backup would undo a correction.
    let mut copies: Vec<InputFile> = Vec::new();
    if options.marks.is_none() && !all.marks.iter().all(|marks| marks.file.is_copy()) {
        copies
            .extend(all.marks.extract_if(.., |marks| marks.file.is_copy()).map(|marks| marks.file));
    }
    if options.samples.is_none() && !all.samples.iter().all(|(_, file)| file.is_copy()) {
        copies.extend(all.samples.extract_if(.., |(_, file)| file.is_copy()).map(|(_, file)| file));
    }
    let named = |patterns: &[String]| -> Result<Vec<InputFile>, Error> {
        let files =
            patterns.iter().map(|pattern| folder.named(pattern)).collect::<Result<Vec<_>, _>>()?;
        files.into_iter().flatten().map(InputFile::recognised).collect()
    };
    let single = |key: &str, option: &Option<String>, found: Vec<InputFile>| {
        let mut files =
            option.as_ref().map_or(Ok(found), |name| named(std::slice::from_ref(name)))?;
        match &files[..] {
            [first, second, ..] => Err(ambiguous(folder, first, second, key)),
            _ => Ok(files.pop()),
        }
    };
    if let Some(patterns) = &options.marks {
        let as_marks = |file: InputFile| {
            let marks = MarkFile::recognise(&file, &file.head(MARK_SEARCH)?, is_mark_log(&file));
            marks.ok_or_else(|| file.error("the file has no iteration marks"))
        };
        all.marks = named(patterns)?.into_iter().map(as_marks).collect::<Result<_, _>>()?;
    } else {
        prefer(&mut all.marks, |marks| !marks.is_table());
        prefer(&mut all.marks, |marks| !marks.is_output());
    }
    if let Some(patterns) = &options.samples {
        let with_kind = |file: InputFile| {
            let kind = SampleKind::recognise(&file.head(MAX_LINE)?).or(sample_kind_by_name(&file));
            Ok((kind.unwrap_or(SampleKind::Table), file))
        };
        all.samples = named(patterns)?.into_iter().map(with_kind).collect::<Result<_, Error>>()?;
    } else if let Some(name) = folder.folders.iter().find(|name| name.contains("stats-output"))
        && all.samples.is_empty()
    {
        let path = format!("{}/{name}/ross-stats-analysis-lps.bin", folder.location);
        return Err(Error::new(path, format!("the sample file is missing; {MARKS_ALONE}")));
    }
    prefer(&mut all.links, |file| !file.base_name().starts_with("dragonfly-link-stats"));
    prefer(&mut all.workloads, |file| file.base_name().to_lowercase().contains("load"));
    // Link files of several simulations on one machine all say the same.
    all.links.dedup_by(|a, b| a.base_name() == b.base_name());
    if all.workloads.len() > 1 && !all.workloads[0].base_name().to_lowercase().contains("load") {
        all.workloads.clear();
    }
    Ok(Found {
        warnings: copies
            .iter()
            .map(|file| format!("{file}: taken for a backup; not read"))
            .collect(),
        marks: all.marks,
        samples: samples(folder, all.samples, options.samples.is_some())?,
        network: single("network", &options.network, all.networks)?,
        links: single("links", &options.links, all.links)?,
        workloads: single("workload_file", &options.workload_file, all.workloads)?,
    })
}

const MARKS_ALONE: &str = "to use the marks alone, give the run `samples = []` in the config";

impl Candidates {
    fn consider(&mut self, file: &InputFile) -> Result<(), Error> {
        let file = file.clone().recognised()?;
        let head = file.head(MAX_LINE)?;
        let text = head.bytes();
        if let Some(kind) = SampleKind::recognise(&head).or(sample_kind_by_name(&file)) {
            self.samples.push((kind, file));
        } else if let Some(marks) = MarkFile::recognise(&file, &head, is_mark_log(&file)) {
            self.marks.push(marks);
        } else if text.contains(&0) {
        } else if Config::recognises(text) && !file.is_copy() || file.base_name() == "network.conf"
        {
            self.networks.push(file);
        } else if link_stats::has_ports(text).is_some()
            || head.header(&link_table::COLUMNS).is_some()
        {
            self.links.push(file);
        } else if workloads::recognises(text) {
            self.workloads.push(file);
        } else if text.len() == MAX_LINE {
            self.marks.extend(MarkFile::recognise(&file, &file.head(MARK_SEARCH)?, false));
        }
        Ok(())
    }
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
    Error::new(&folder.location, cause)
}

fn is_mark_log(file: &InputFile) -> bool {
    file.plain_name().split('/').any(|part| part == "iteration-logs")
}

fn sample_kind_by_name(file: &InputFile) -> Option<SampleKind> {
    match file.base_name() {
        name if name.ends_with("analysis-lps.bin") => Some(SampleKind::Binary),
        name if name.starts_with("router-bw-tracker") => Some(SampleKind::SparseLog),
        "samples.csv" | "samples.parquet" => Some(SampleKind::Table),
        _ => None,
    }
}
