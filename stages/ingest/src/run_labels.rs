//! A table that gives runs their labels: a row for each run, whose name is in the first column.

use std::collections::BTreeMap;

use smart_core::Error;

use crate::fields::MAX_LINE;
use crate::files::Input;

const MAX_ROWS: usize = 1_000_000;

/// By a run's name and by label, the value. An empty cell gives none.
pub type RunLabels = BTreeMap<String, BTreeMap<String, String>>;

/// Reads the table. Its header is the first line that has any of the labels that are `wanted`, or else
/// the first with several columns.
pub fn read_labels(location: &str, wanted: &[String]) -> Result<RunLabels, Error> {
    let Input::File(file) = Input::at(location)? else {
        return Err(Error::bad_input("is a folder, and no table").at(location));
    };
    let file = file.recognised()?;
    let head = file.head(MAX_LINE)?;
    let is_wanted = |name: &String| wanted.iter().any(|it| crate::label_name(it) == *name);
    let header = head
        .header_where(&|names| names.len() > 1 && names[1..].iter().any(is_wanted))
        .or_else(|| {
            head.header_where(&|names| names.iter().filter(|it| !it.is_empty()).count() > 1)
        })
        .ok_or_else(|| file.error("it needs a header, with the runs' column and a label's"))?;
    // pandas puts its row numbers first.
    let numbers_rows = crate::samples::numbers_rows(&header.names[0]) || header.names[0].is_empty();
    let first = usize::from(numbers_rows && header.names[1] == "run");

    let mut runs = RunLabels::new();
    file.each_row(&header, |row| {
        let cells = row.cells(&header)?;
        let text = |at: usize| cells[at].spelt();
        let mut labels = BTreeMap::new();
        for (at, name) in header.names.iter().enumerate().skip(first + 1) {
            labels.extend(
                (!name.is_empty() && !text(at).is_empty()).then(|| (name.clone(), text(at))),
            );
        }
        if runs.len() == MAX_ROWS {
            return Err(Error::bad_input(format!("there are over {MAX_ROWS} runs, the limit")));
        }
        match runs.insert(text(first), labels.clone()) {
            Some(earlier) if earlier != labels => Err(Error::bad_input(format!(
                "the run {} has other labels further up",
                text(first)
            ))),
            _ => Ok(()),
        }
    })?;
    Ok(runs)
}
