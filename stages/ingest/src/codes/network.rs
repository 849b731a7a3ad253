//! A network config in either of its syntaxes, and which of several files is the one.

use smart_core::Error;

use super::config::Config;
use super::{hybrid, lp_groups, yaml};
use crate::fields::MAX_LINE;
use crate::files::{Folder, InputFile};

pub(crate) fn recognises(file: &InputFile, head: &[u8]) -> bool {
    !file.is_copy() && (yaml::recognises(file, head) || Config::recognises(head))
        || file.base_name() == "network.conf"
}

pub(crate) fn read(file: InputFile, folder: &Folder) -> Result<Config, Error> {
    if is_yaml(&file)? { yaml::read(file, folder) } else { Config::read(file) }
}

/// Without the fragments that others include, and without a YAML config beside its `.conf`.
pub(crate) fn distinct(files: Vec<InputFile>, folder: &Folder) -> Result<Vec<InputFile>, Error> {
    if files.len() < 2 {
        return Ok(files);
    }
    let (mut confs, mut yamls, mut fragments) = (Vec::new(), Vec::new(), Vec::new());
    for file in files {
        if is_yaml(&file)? {
            fragments.extend(yaml::included_names(&file)?);
            yamls.push(file);
        } else {
            confs.push(file);
        }
    }
    yamls.retain(|file| !fragments.iter().any(|name| name == file.base_name()));

    if let ([conf], [twin]) = (&confs[..], &yamls[..]) {
        let meaning = |config: Config| {
            let placed =
                lp_groups::slots(&config).ok().map(|slots| slots.placement.first_terminals());
            (hybrid::predicted_iterations(&config).ok(), placed)
        };
        // The `.conf` that CODES dumps needs none of the files that its source includes.
        let is_twin = match yaml::read(twin.clone(), folder) {
            Ok(twin) => meaning(twin) == meaning(Config::read(conf.clone())?),
            Err(error) if !error.is_bad_input() => return Err(error),
            Err(_) => true,
        };
        yamls.retain(|_| !is_twin);
    }
    Ok([confs, yamls].concat())
}

fn is_yaml(file: &InputFile) -> Result<bool, Error> {
    let head = file.head(MAX_LINE)?;
    Ok(yaml::is_yaml(file, head.bytes()) && !Config::recognises(head.bytes()))
}
