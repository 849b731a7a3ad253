//! Tables of accuracy, from folders of results.

mod baselines;
mod comparison;
pub(crate) mod names;

use std::ops::RangeInclusive;

use smart_dataset::{Foreign, Outputs, Store};
pub use smart_tables::{Estimate, Row, Summary, Table};
use smart_train::{ERRORS, Latest};

pub(crate) use self::comparison::Comparison;
use smart_core::Error;

use self::names::named;
use crate::layout::escaped;
use crate::outputs::add_picture;
use crate::pipeline::Pipeline;

const TABLE: &str = "table";
const TABLE_FILES: [&str; 2] = ["table.csv", "table.tex"];
const SUMMARY: &str = "summary";
const SUMMARY_FILES: [&str; 2] = ["summary.csv", "summary.tex"];

/// A table, and where it is.
pub struct Tabled {
    /// Its rows.
    pub table: Table,
    /// The folder that has it as CSV and LaTeX, if it was stored.
    pub out: Option<Store>,
}

impl Pipeline<'_> {
    /// Compares the results in some folders, on their test iterations or on those among `iterations`.
    pub fn table(
        &self,
        folders: &[String],
        iterations: Option<RangeInclusive<u32>>,
        out: Option<&str>,
    ) -> Result<Tabled, Error> {
        self.check_alone("a table takes a moment; start it")?;
        let mut stores = Vec::new();
        for folder in folders {
            stores.extend(results_in(Store::open(folder)?)?);
        }
        let mut all = named(&stores)?;
        if let Some(range) = &iterations {
            all.iter_mut()
                .for_each(|one| one.errors.rows.retain(|row| range.contains(&row.iteration)));
        }
        let comparison = Comparison::of(all);
        let reference = comparison.reference(self.config.table.against())?;
        let summary = comparison.summary(reference.as_deref());
        let table = comparison.table(reference.as_deref());
        if table.rows.is_empty() {
            let among = iterations.map(|all| format!(" from {} to {}", all.start(), all.end()));
            return Err(Error::bad_input(format!(
                "these results have no test iteration{}; split.test_runs makes a whole run the test",
                among.unwrap_or_default()
            )));
        }
        let out = out.map(Store::open).transpose()?;
        if let Some(out) = &out {
            self.check_table(out)?;
            store_summary(out, &summary, self.foreign())?;
            store(out, &table)?;
        }
        Ok(Tabled { table, out })
    }

    /// Refuses a folder in which another program's file has the name of the table.
    pub(crate) fn check_table(&self, out: &Store) -> Result<(), Error> {
        self.check_outputs(out, &Outputs::new(TABLE), &TABLE_FILES)
    }

    /// Refuses a folder in which the table of models by workloads would replace another program's file.
    pub(crate) fn check_summary(&self, out: &Store) -> Result<(), Error> {
        self.check_outputs(out, &Outputs::new(SUMMARY), &SUMMARY_FILES)
    }

    /// Stores the table of results that this command has just made. The first process does.
    pub(crate) fn tabulate(&self, folders: &[Store], out: &Store) -> Result<Tabled, Error> {
        let mut table = Table { rows: Vec::new() };
        if self.processes.is_first() {
            let comparison = Comparison::of(named(folders)?);
            let reference = self.reference_or_best(&comparison);
            table = comparison.table(reference.as_deref());
            store(out, &table)?;
        }
        Ok(Tabled { table, out: Some(out.clone()) })
    }

    /// The reference that the config names. A command that has trained or scored for hours does not
    /// fail for the lack of it; its table says what each model was tested against.
    pub(crate) fn reference_or_best(&self, comparison: &Comparison) -> Option<String> {
        comparison.reference(self.config.table.against()).unwrap_or_else(|error| {
            log::warn!("{error}; testing against the best");
            None
        })
    }
}

/// A folder of results; or those within it, as `cross-validate` and `evaluate` leave them.
fn results_in(folder: Store) -> Result<Vec<Store>, Error> {
    let mut within = Vec::new();
    if !(folder.has(ERRORS)? || folder.has(Latest::FILE)?) {
        for inner in folder.folders()? {
            within.extend(inner.has(ERRORS)?.then_some(inner));
        }
    }
    Ok(if within.is_empty() { vec![folder] } else { within })
}

/// Stores the table by job, in a folder that [`Pipeline::check_table`] has passed.
pub(crate) fn store(out: &Store, table: &Table) -> Result<(), Error> {
    let mut outputs = Outputs::new(TABLE);
    for (name, text) in TABLE_FILES.into_iter().zip([table.csv(), table.latex().into_bytes()]) {
        outputs.add(name, text);
    }
    outputs.write(out, Foreign::BackUp)
}

/// Stores the table of models by workloads, and a figure for each workload.
pub(crate) fn store_summary(out: &Store, summary: &Summary, foreign: Foreign) -> Result<(), Error> {
    let mut outputs = Outputs::new(SUMMARY);
    for (name, text) in SUMMARY_FILES.into_iter().zip([summary.csv(), summary.latex().into_bytes()])
    {
        outputs.add(name, text);
    }
    for (workload, figure) in smart_report::test_errors(summary) {
        let name = escaped(&workload.to_lowercase().replace(' ', "-"), b"");
        add_picture(&mut outputs, &format!("test-error-{name}"), figure);
    }
    outputs.write(out, foreign)
}
