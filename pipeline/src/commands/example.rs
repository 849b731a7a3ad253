//! `smart example`: the bundled run.

use std::path::Path;

use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::Error;
use crate::render::Output;

static RUN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/example");
static COMMUNICATION: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/communication");
const CONFIG: &str = include_str!("../../../configs/example.toml");

pub(super) fn example(folder: &Path) -> Result<Output, Error> {
    let (run, config) = (folder.join("example"), folder.join("smart.toml"));
    extract(&RUN, &run)?;
    extract(&COMMUNICATION, &folder.join("communication"))?;
    write(&config, CONFIG.as_bytes())?;
    let (run, config) = (run.display().to_string(), config.display().to_string());
    let text =
        format!("The run is in {run}, with its origin in ORIGIN.txt. Next: smart run {config}");
    Ok(Output::new(&json!({ "run": run, "config": config }), text))
}

fn extract(folder: &Dir<'_>, to: &Path) -> Result<(), Error> {
    folder.files().try_for_each(|file| write(&to.join(file.path()), file.contents()))?;
    folder.dirs().try_for_each(|inner| extract(inner, to))
}

/// A file that is there stays: the user may have changed it.
fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    if let Ok(present) = std::fs::read(path) {
        if present != content {
            log::warn!("{} differs from the bundled one, and is kept", path.display());
        }
        return Ok(());
    }
    (path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, content)))
    .map_err(|cause| Error::Write { path: path.display().to_string(), cause })
}
