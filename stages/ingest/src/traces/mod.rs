//! Traces of states on resources: StarVZ's tables, `pj_dump`'s output, Pajé, and micro models.
//!
//! A trace is read twice. The first pass takes a [`Survey`], from which the user's [`Choice`]
//! makes a [`Selection`]. With that, the second pass turns any chunk into [`Record`]s.

mod foreign;
pub(crate) mod paje;
mod rows;
mod select;
mod survey;

use rows::Layout;
use serde::{Deserialize, Serialize};
use smart_core::Error;

use crate::InputFile;
use crate::decimals::Decimals;
use crate::fields::{MAX_LINE, normalised};
use crate::files::{Column, Folder, Input, Role, join_parts, share_origin};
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
    /// Whether its times are Parquet's timestamps or durations.
    is_in_nanoseconds: bool,
}

impl Trace {
    /// Opens a file, or the trace in a folder.
    pub fn open(location: &str) -> Result<Self, Error> {
        let file = match Input::at(location)? {
            Input::File(file) => file,
            Input::Folder(folder) => find(&folder)?,
        };
        let beside = |name| file.beside(name).transpose();
        let entities =
            ["entities.parquet", "entities.csv"].into_iter().find_map(beside).transpose()?;
        let mut file = file.recognised()?;
        let head = file.head(4 * MAX_LINE)?;
        if let Some(cause) = foreign::refusal(&file, head.bytes()) {
            return Err(file.error(cause));
        }
        let layout = if paje::starts(head.bytes()) {
            file = file.replayed();
            Layout::Dump { separator: b',', offset: 0, decimals: Decimals::Point }
        } else {
            let refuse = |cause| file.check_claims().err().unwrap_or_else(|| file.error(cause));
            Layout::of(&head).map_err(refuse)?
        };

        let is_end = |column: &&Column| normalised(column.name.as_bytes()) == "end";
        let end = head.columns().and_then(|table| table.all.iter().find(is_end));
        let is_in_nanoseconds = end.is_some_and(|column| column.role == Role::Time);
        if is_in_nanoseconds {
            share_origin(vec![(&mut file, "start")])?;
        }
        Ok(Self { file, layout, entities, is_in_nanoseconds })
    }

    /// Whether it is a micro model, whose times are the numbers of its slices.
    pub fn is_sliced(&self) -> bool {
        matches!(self.layout, Layout::Micro(..))
    }

    /// The unit of its times, for labels.
    pub fn unit(&self) -> &'static str {
        match self.layout {
            Layout::Starvz(..) if self.is_in_nanoseconds => "ns",
            // StarPU's tables have their tasks' ids, and any other table may be in any unit.
            Layout::Starvz(_, [.., Some(_), _]) => "ms",
            Layout::Micro(..) => "slices",
            Layout::Starvz(..) | Layout::Dump { .. } => "the trace's unit",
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
    if let Some(file) = named {
        return Ok(file.clone());
    }
    // The table may be saved as a folder: this one, or one of the usual names within it.
    let names = NAMES.iter().flat_map(|name| [Some(*name), name.split('.').next()]).flatten();
    for parts in names.map(|name| folder.below(name)).chain([folder.files.clone()]) {
        if let Some(table) = join_parts(&folder.location, &parts)? {
            return Ok(table);
        }
    }
    let found =
        [".trace", ".paje", ".state.csv", ".csv", ".otf2", ".prv"].into_iter().find_map(ending);
    found.cloned().ok_or_else(|| {
        let cause = format!(
            "no trace here: expected {}, a single .trace or .csv file, or a dataset's \
             manifest.json. Name the file, or make a dataset of a CODES run with `smart dataset`",
            NAMES.join(", ")
        );
        Error::bad_input(cause).at(&folder.location)
    })
}
