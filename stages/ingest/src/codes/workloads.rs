//! The workload file: job n is its n-th line, `ranks name-or-json …`.

use std::collections::BTreeMap;

use serde_json::Value;
use smart_core::{Error, JobId, JobSetup};

use crate::InputFile;
use crate::fields::{Fields, lines};
use crate::files::Folder;

/// What the SWM skeletons call their number of iterations.
const COUNTS: [&str; 2] = ["iteration_cnt", "num_time_steps"];

/// The `cfg` of an SWM skeleton's JSON file.
struct Parameters(BTreeMap<String, Value>);

/// Whether the text is nothing but jobs, after an optional title.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let mut lines = lines(head, 0).filter(|line| line.text[0] != b'#');
    let titled = lines.by_ref().take(2).any(|line| job(line.text).is_some());
    titled && lines.all(|line| job(line.text).is_some())
}

/// The jobs, without their terminals. `unreadable` gets each job's file of parameters that is there
/// but has no `jobs.cfg` that can be read.
pub(crate) fn read(
    file: &InputFile,
    folder: &Folder,
    unreadable: &mut BTreeMap<JobId, String>,
) -> Result<Vec<JobSetup>, Error> {
    let content = file.read_all()?;
    let mut jobs = Vec::new();
    for line in lines(&content, 0).filter(|line| line.text[0] != b'#') {
        let Some((ranks, path)) = job(line.text) else {
            if jobs.is_empty() {
                continue;
            }
            return Err(file.error_in_line(line.offset, "a job is a number of ranks and a name"));
        };
        let base = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let stem = base.to_lowercase().strip_suffix(".json").map(str::to_owned);
        let json = if stem.is_some() { folder.referred(file, &path)? } else { None };
        let content = json.clone().map(|json| json.recognised()?.text()).transpose()?;
        let parameters = content.and_then(|content| Parameters::of(&content));
        let id = JobId(jobs.len() as u32);
        if let Some(json) = json.filter(|_| parameters.is_none()) {
            unreadable.insert(id, json.to_string());
        }

        // What follows the name may be a service level, and a background job's interval.
        let arguments = Fields::new(line.text, b' ').skip(2).map(String::from_utf8_lossy);
        let arguments = Vec::from_iter(arguments).join(" ");
        let mut spelt = parameters.as_ref().map(Parameters::spelt).unwrap_or_default();
        if !arguments.is_empty() {
            spelt.insert(JobSetup::ARGUMENTS.to_owned(), arguments);
        }
        let name = parameters.as_ref().and_then(Parameters::application).or(stem);
        jobs.push(JobSetup {
            job: id,
            workload: name.unwrap_or(base.to_owned()),
            ranks: ranks as usize,
            iterations: parameters.as_ref().and_then(Parameters::iterations),
            parameters: spelt,
            digest: parameters.as_ref().map(Parameters::digest),
            terminals: Vec::new(),
        });
    }
    Ok(jobs)
}

fn job(line: &[u8]) -> Option<(u32, String)> {
    let mut fields = Fields::new(line, b' ');
    let ranks = fields.id("ranks", u32::MAX).ok()?;
    let name = std::str::from_utf8(fields.next()?).ok()?;
    (name.len() > 1 && name.contains(char::is_alphabetic)).then(|| (ranks, name.to_owned()))
}

impl Parameters {
    fn of(json: &str) -> Option<Self> {
        let mut all: Value = serde_json::from_str(json).ok()?;
        serde_json::from_value(all.pointer_mut("/jobs/cfg")?.take()).ok().map(Self)
    }

    fn application(&self) -> Option<String> {
        Some(self.0.get("app")?.as_str()?.to_owned()).filter(|app| app != "dll")
    }

    /// The skeletons take a number in quotes too.
    fn iterations(&self) -> Option<u32> {
        let count = COUNTS.iter().find_map(|key| self.0.get(*key))?;
        let count = count.as_f64().or_else(|| count.as_str()?.trim().parse().ok())?;
        (count.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&count))
            .then_some(count as u32)
    }

    /// Each value as text. `4e9` and `4000000000` are the same.
    fn spelt(&self) -> BTreeMap<String, String> {
        let spelt = |value: &Value| match value {
            Value::String(text) => text.clone(),
            _ => value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string()),
        };
        self.0.iter().map(|(key, value)| (key.clone(), spelt(value))).collect()
    }

    /// Of all but the number of iterations.
    fn digest(&self) -> u64 {
        let kept = self.spelt().into_iter().filter(|(key, _)| !COUNTS.contains(&key.as_str()));
        let text: String = kept.map(|(key, value)| format!("{key}={value};")).collect();
        xxhash_rust::xxh3::xxh3_64(text.as_bytes())
    }
}
