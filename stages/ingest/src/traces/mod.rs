//! Traces of states on resources: StarVZ's tables, `pj_dump`'s output, Pajé, and micro models.
//!
//! A trace is read twice. The first pass takes a [`Survey`], from which the user's [`Choice`]
//! makes a [`Selection`]. With that, the second pass turns any chunk into [`Record`]s.

pub(crate) mod paje;
mod rows;
mod select;
mod survey;

use serde::{Deserialize, Serialize};

use crate::fields::MAX_LINE;
use crate::files::{Folder, Input};
use crate::{Error, InputFile};
use rows::Layout;
pub use select::{Choice, Record, Selection};
pub use survey::Survey;

/// The most names in a resource's path.
const MAX_DEPTH: usize = 64;
/// What a folder's trace may be called, the most complete first.
const NAMES: [&str; 4] =
    ["paje.worker_state.csv", "application.parquet", "application.csv", "micro.csv"];

/// A trace whose format is known. It is small, and can be sent to other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    /// Its content.
    pub file: InputFile,
    layout: Layout,
    /// StarVZ's table of containers, which knows the workers that ran nothing.
    entities: Option<InputFile>,
}

impl Trace {
    /// Opens a file, or the trace in a folder.
    pub fn open(location: &str) -> Result<Self, Error> {
        let file = match Input::at(location)? {
            Input::File(file) => file,
            Input::Folder(folder) => find(&folder)?,
        };
        let entities =
            ["entities.parquet", "entities.csv"].iter().find_map(|name| file.beside(name));
        let mut file = file.recognised()?;
        let head = file.head(4 * MAX_LINE)?;
        let layout = if paje::starts(head.bytes()) {
            file = file.replayed();
            Layout::Dump { separator: b',', offset: 0 }
        } else {
            Layout::of(&head).map_err(|cause| file.error(cause))?
        };
        Ok(Self { file, layout, entities })
    }

    /// Whether it is a micro model, whose times are the numbers of its slices.
    pub fn is_sliced(&self) -> bool {
        matches!(self.layout, Layout::Micro(..))
    }

    /// The unit of its times, for labels.
    pub fn unit(&self) -> &'static str {
        match self.layout {
            Layout::Starvz(..) => "ms",
            Layout::Micro(..) => "slices",
            Layout::Dump { .. } => "the trace's unit",
        }
    }

    /// The workers in the table of containers, if there is one.
    fn workers(&self) -> Result<Vec<String>, Error> {
        let Some(file) = &self.entities else { return Ok(Vec::new()) };
        let file = file.clone().recognised()?;
        let names = ["name", "type"];
        let header = file.head(4 * MAX_LINE)?.header(&names);
        let header = header.ok_or_else(|| file.error("has no columns Name and Type"))?;
        let positions = names.map(|name| header.position(name));
        let mut workers = Vec::new();
        file.each_row(&header, |row| {
            let [name, kind] = row.picked(&header, &positions)?;
            if kind.text().eq_ignore_ascii_case(b"worker") {
                workers.push(rows::name(name.text()));
            }
            Ok(())
        })?;
        Ok(workers)
    }
}

fn find(folder: &Folder) -> Result<InputFile, Error> {
    let direct = || folder.files.iter().filter(|file| !file.name.contains('/'));
    let ending = |end: &str| {
        let matching: Vec<_> = direct().filter(|file| file.base_name().ends_with(end)).collect();
        Some(*matching.first()?).filter(|_| matching.len() == 1)
    };
    let named = NAMES.iter().find_map(|name| direct().find(|file| file.base_name() == *name));
    let found = named.or_else(|| [".trace", ".paje", ".csv"].into_iter().find_map(ending));
    found.cloned().ok_or_else(|| {
        let cause = format!(
            "no trace here: expected {}, a single .trace or .csv file, or a dataset's \
             manifest.json. Name the file, or make a dataset of a CODES run with `smart dataset`",
            NAMES.join(", ")
        );
        Error::new(&folder.location, cause)
    })
}
