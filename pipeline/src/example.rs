//! The files that come with the binary: the bundled run, the Slurm scripts and the configs.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use smart_core::{Error, ErrorKind};

static RUN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/example");
static COMMUNICATION: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/communication");
static SLURM: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../slurm");
static CONFIGS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../configs");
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

/// Writes the Slurm scripts and the configs into a folder, and returns their two folders.
pub fn write_scripts(folder: &Path) -> Result<[PathBuf; 2], Error> {
    let [slurm, configs] = ["slurm", "configs"].map(|name| folder.join(name));
    for file in SLURM.files() {
        let path = slurm.join(file.path());
        if path.ends_with("site.sh") {
            write_new(&path, crate::sweep::site_for_this_binary()?.as_bytes())?;
        } else {
            write_new(&path, file.contents())?;
        }
    }
    extract(&CONFIGS, &configs)?;
    Ok([slurm, configs])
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
    let mode = if content.starts_with(b"#!") { 0o777 } else { 0o666 };
    let file =
        folder.and_then(|()| File::options().write(true).create_new(true).mode(mode).open(path));
    let written = file.and_then(|mut file| file.write_all(content));
    written.map_err(|cause| Error::wrap(ErrorKind::Machine, cause).at(path.display()))
}
