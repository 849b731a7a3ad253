//! The workload file: job n is its n-th line, `ranks name-or-json …`.

use std::collections::BTreeMap;

use smart_dataset::JobId;

use crate::fields::{Fields, lines};
use crate::files::Folder;
use crate::{Error, InputFile, Workload};

/// Whether the text is nothing but jobs, after an optional title.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let mut lines = lines(head, 0).filter(|line| line.text[0] != b'#');
    let titled = lines.by_ref().take(2).any(|line| job(line.text).is_some());
    titled && lines.all(|line| job(line.text).is_some())
}

pub(crate) fn read(file: &InputFile, folder: &Folder) -> Result<BTreeMap<JobId, Workload>, Error> {
    let content = file.whole()?;
    let mut workloads = BTreeMap::new();
    for line in lines(&content, 0).filter(|line| line.text[0] != b'#') {
        let Some((ranks, name)) = job(line.text) else {
            if workloads.is_empty() {
                continue;
            }
            return Err(file.error_in_line(line.offset, "a job is a number of ranks and a name"));
        };
        let base = name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = match base.to_lowercase().strip_suffix(".json") {
            Some(stem) => {
                folder.referred(file, &name).and_then(application).unwrap_or(stem.to_owned())
            }
            None => base.to_owned(),
        };
        workloads
            .insert(JobId(workloads.len() as u32), Workload { name, ranks: Some(ranks as usize) });
    }
    Ok(workloads)
}

fn job(line: &[u8]) -> Option<(u32, String)> {
    let mut fields = Fields::new(line, b' ');
    let ranks = fields.id("ranks", u32::MAX).ok()?;
    let name = std::str::from_utf8(fields.next()?).ok()?;
    (name.len() > 1 && name.contains(char::is_alphabetic)).then(|| (ranks, name.to_owned()))
}

/// The `app` of an SWM skeleton's parameters.
fn application(file: InputFile) -> Option<String> {
    let content = file.recognised().ok()?.whole().ok()?;
    let json = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&content);
    let parameters: serde_json::Value = serde_json::from_slice(json).ok()?;
    Some(parameters.pointer("/jobs/cfg/app")?.as_str()?.to_owned()).filter(|app| app != "dll")
}
