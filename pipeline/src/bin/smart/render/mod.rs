//! Results as text for people, and as JSON.

pub(crate) mod aggregate;
pub(crate) mod dataset;
pub(crate) mod device;
pub(crate) mod diagnosis;
pub(crate) mod ends;
pub(crate) mod info;
pub(crate) mod models;
pub(crate) mod patterns;
pub(crate) mod place;
pub(crate) mod sweep;
pub(crate) mod tables;

use std::io::{self, Write};

use comfy_table::{CellAlignment, Row, Table};
use serde::Serialize;
use serde_json::json;
use smart::doctor::Check;
use smart::example::Example;
use smart::{ErrorKind, exit_status};

/// A command's result in both forms.
pub(crate) struct Output {
    pub(crate) json: Box<WriteJson>,
    pub(crate) text: String,
    pub(crate) status: u8,
    /// Whether the command has printed it bit by bit.
    pub(crate) is_printed: bool,
}

type WriteJson = dyn Fn(&mut dyn Write) -> io::Result<()>;

impl Output {
    pub(crate) fn new(value: &impl Serialize, text: String) -> Self {
        Self::streamed(json!(value), text)
    }

    /// For a value that is too large to copy.
    pub(crate) fn streamed(value: impl Serialize + 'static, text: String) -> Self {
        Self {
            json: Box::new(move |out| Ok(serde_json::to_writer(out, &value)?)),
            text,
            status: 0,
            is_printed: false,
        }
    }

    /// Adds the exit status of a failure that left a result.
    pub(crate) fn failing(self, failure: Option<ErrorKind>) -> Self {
        Self { status: failure.map_or(0, exit_status), ..self }
    }

    pub(crate) fn printed() -> Self {
        Self { is_printed: true, ..Self::none() }
    }

    /// The output of a process that does not print.
    pub(crate) fn none() -> Self {
        Self::new(&(), String::new())
    }
}

/// The first `words` columns are text, and the others numbers.
fn table(header: impl Into<Row>, words: usize, rows: impl Iterator<Item: Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .skip(words)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

pub(crate) fn reports(pages: &[String]) -> Output {
    let text = Vec::from_iter(pages.iter().map(|page| format!("open {page}"))).join("\n");
    Output::new(&json!({ "report": pages[0], "reports": pages }), text)
}

pub(crate) fn example(example: &Example) -> Output {
    let run = example.run.display().to_string();
    let config = example.config.display().to_string();
    let text =
        format!("The run is in {run}, with its origin in ORIGIN.txt. Next: smart run {config}");
    Output::new(&json!({ "run": run, "config": config }), text)
}

pub(crate) fn scripts(folders: &[std::path::PathBuf; 2]) -> Output {
    let [slurm, configs] = folders.each_ref().map(|folder| folder.display().to_string());
    let text = format!(
        "The scripts are in {slurm}, and the configs in {configs}. Next: put your account and \
         partitions into {slurm}/site.sh"
    );
    Output::new(&json!({ "slurm": slurm, "configs": configs }), text)
}

pub(crate) fn checks(checks: &[Check]) -> Output {
    let line = |Check { name, ok, needed, detail }: &Check| {
        let state = match (ok, needed) {
            (true, _) => "ok",
            (false, true) => "failed",
            (false, false) => "missing",
        };
        format!("{name:6} {state:8} {detail}")
    };
    let text = Vec::from_iter(checks.iter().map(line)).join("\n");
    let is_unfit = checks.iter().any(|check| check.needed && !check.ok);
    Output::new(&json!({ "checks": checks }), text).failing(is_unfit.then_some(ErrorKind::Machine))
}
