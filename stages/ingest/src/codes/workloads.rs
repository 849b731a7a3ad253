//! The workload file: job n is its n-th line, `ranks name-or-json …`.

use std::collections::BTreeMap;

use smart_core::{Error, JobId, JobSetup};

use super::skeletons::{self, CONCEPTUAL, Parameters};
use crate::InputFile;
use crate::fields::{Fields, MAX_LINE, lines};
use crate::files::Folder;

/// Whether the text is nothing but jobs, after an optional title.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let mut lines = lines(head, 0).filter(|line| line.text[0] != b'#');
    let titled = lines.by_ref().take(2).any(|line| job(line.text).is_some());
    titled && lines.all(|line| job(line.text).is_some())
}

/// The jobs, without their terminals. `others` are the files that may say where a named workload has
/// its parameters. `unreadable` gets each job's file of parameters that is there but cannot be read.
pub(crate) fn read(
    file: &InputFile,
    folder: &Folder,
    others: &[InputFile],
    unreadable: &mut BTreeMap<JobId, String>,
) -> Result<Vec<JobSetup>, Error> {
    let paths = paths_by_name(others)?;
    let content = file.read_all()?;
    let mut jobs = Vec::new();
    for line in lines(&content, 0).filter(|line| line.text[0] != b'#') {
        let Some((ranks, path)) = job(line.text) else {
            if jobs.is_empty() {
                continue;
            }
            return Err(file.error_in_line(line.offset, "a job is a number of ranks and a name"));
        };
        let json = match is_json(&path) {
            true => folder.referred(file, &path)?,
            false => of_named_workload(&path, &paths, file, folder)?,
        };
        let content = json.clone().map(|json| json.recognised()?.text()).transpose()?;
        // What follows the name may be a service level, and a background job's interval.
        let arguments = Fields::new(line.text, b' ').skip(2).map(String::from_utf8_lossy);
        let arguments = Vec::from_iter(arguments).join(" ");
        let id = JobId(jobs.len() as u32);
        let job = describe(id, ranks as usize, &path, arguments, content.as_deref());
        if let Some(json) = json.filter(|_| job.digest.is_none()) {
            unreadable.insert(id, json.to_string());
        }
        jobs.push(job);
    }
    Ok(jobs)
}

/// Whether a line names a file of parameters, and not an installed workload.
pub(super) fn is_json(name: &str) -> bool {
    name.to_lowercase().ends_with(".json")
}

/// The job of a line that has `ranks`, `name` and `arguments`, and whose parameters are in `json`.
pub(super) fn describe(
    job: JobId,
    ranks: usize,
    name: &str,
    arguments: String,
    json: Option<&str>,
) -> JobSetup {
    let base = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = base.to_lowercase().strip_suffix(".json").map(str::to_owned);
    let parameters =
        json.and_then(|json| Parameters::of(json, if stem.is_some() { "" } else { base }));
    let mut spelt = parameters.as_ref().map(Parameters::spelt).unwrap_or_default();
    if !arguments.is_empty() {
        spelt.insert(JobSetup::ARGUMENTS.to_owned(), arguments);
    }
    let called = stem.as_deref().unwrap_or(base);
    let application = parameters.as_ref().and_then(Parameters::application).unwrap_or(called);
    JobSetup {
        job,
        workload: if stem.is_some() { application } else { base }.to_owned(),
        ranks,
        iterations: parameters.as_ref().and_then(|known| known.iterations(application)),
        marking: skeletons::marking(application, &spelt),
        parameters: spelt,
        digest: parameters.as_ref().map(Parameters::digest),
        terminals: Vec::new(),
    }
}

fn job(line: &[u8]) -> Option<(u32, String)> {
    let mut fields = Fields::new(line, b' ');
    let ranks = fields.id("ranks", u32::MAX).ok()?;
    let name = std::str::from_utf8(fields.next()?).ok()?;
    (name.len() > 1 && name.contains(char::is_alphabetic)).then(|| (ranks, name.to_owned()))
}

/// What the files of `--workload_json_files` say: each of their lines is a name and a JSON file.
pub(super) fn paths_by_name(files: &[InputFile]) -> Result<BTreeMap<String, String>, Error> {
    let mut paths = BTreeMap::new();
    for file in files {
        let head = file.head(MAX_LINE)?;
        for line in lines(head.bytes(), 0).filter(|line| line.text[0] != b'#') {
            let words = Vec::from_iter(Fields::new(line.text, b' ').map(String::from_utf8_lossy));
            match &words[..] {
                [name, path] if path.to_lowercase().ends_with(".json") => {
                    paths.insert(name.to_string(), path.to_string());
                }
                _ => break,
            }
        }
    }
    Ok(paths)
}

/// The parameters of a job that the workload file gives by name. The listed paths are absolute and
/// often stale, so a file of that name beside the workload file comes first.
pub(super) fn of_named_workload(
    name: &str,
    paths: &BTreeMap<String, String>,
    workload_file: &InputFile,
    folder: &Folder,
) -> Result<Option<InputFile>, Error> {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let candidates = match paths.get(name) {
        Some(path) => vec![path.rsplit('/').next().unwrap_or_default().to_owned(), path.clone()],
        None if name.starts_with("synthetic") => Vec::new(),
        None if name.starts_with(CONCEPTUAL) => {
            vec![format!("{name}.json"), "conceptual.json".to_owned()]
        }
        // What the installed files are called, which users copy into their runs.
        None => vec![format!("{name}_skeleton.json"), format!("{name}_workload.json")],
    };
    for path in candidates {
        if let Some(file) = folder.referred(workload_file, &path)? {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
