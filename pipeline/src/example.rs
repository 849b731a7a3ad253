//! The bundled run.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use smart_core::{Error, ErrorKind};

static RUN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/example");
static COMMUNICATION: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/communication");
const CONFIG: &str = include_str!("../../configs/example.toml");

/// Where the example was written.
pub struct Example {
    /// The run's folder.
    pub run: PathBuf,
    /// A config for it.
    pub config: PathBuf,
}

/// Writes the bundled run, a record of communication and a config into a folder.
pub fn write(folder: &Path) -> Result<Example, Error> {
    let example = Example { run: folder.join("example"), config: folder.join("smart.toml") };
    extract(&RUN, &example.run)?;
    extract(&COMMUNICATION, &folder.join("communication"))?;
    write_new(&example.config, CONFIG.as_bytes())?;
    Ok(example)
}

fn extract(folder: &Dir<'_>, to: &Path) -> Result<(), Error> {
    folder.files().try_for_each(|file| write_new(&to.join(file.path()), file.contents()))?;
    folder.dirs().try_for_each(|inner| extract(inner, to))
}

/// A file that is there stays: the user may have changed it.
fn write_new(path: &Path, content: &[u8]) -> Result<(), Error> {
    if path.symlink_metadata().is_ok() {
        if !std::fs::read(path).is_ok_and(|present| present == content) {
            log::warn!("{} differs from the bundled one, and is kept", path.display());
        }
        return Ok(());
    }
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let written = folder.and_then(|()| std::fs::write(path, content));
    written.map_err(|cause| Error::wrap(ErrorKind::Machine, cause).at(path.display()))
}
