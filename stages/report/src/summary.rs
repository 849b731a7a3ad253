//! Test errors by model and workload, as figures and on a page.

use maud::{Markup, html};
use smart_tables::Summary;

use crate::Picture;
use crate::chart::bars;

/// The most bars of a figure, which then shows the best models.
const MAX_BARS: usize = 40;

/// For each workload, its name and a bar for each model. The reference, or else the best model,
/// comes first and has the colour.
pub fn test_errors(summary: &Summary) -> Vec<(&str, Picture)> {
    let mut figures = Vec::new();
    for (at, workload) in summary.workloads.iter().enumerate() {
        let mut errors = Vec::new();
        for row in &summary.rows {
            if let Some(Some(cell)) = row.cells.get(at) {
                errors.push((row.model.clone(), cell.mape.mean));
            }
        }
        errors.sort_by(|a, b| a.1.total_cmp(&b.1));
        errors.sort_by_key(|(model, _)| Some(model) != summary.against.as_ref());
        errors.truncate(MAX_BARS);
        let axis = format!("test MAPE on {} (%)", crate::picture::label(workload, 40));
        figures.push((workload.as_str(), bars(&errors, &axis)));
    }
    figures
}

pub(crate) fn section(summary: &Summary) -> Markup {
    let (header, rows) = summary.texts();
    html! {
        h2 { "Models by workload" }
        p { (summary.legend()) }
        table {
            tr { @for name in &header { th { (name) } } }
            @for row in &rows { tr { @for cell in row { td { (cell) } } } }
        }
        @for (workload, figure) in test_errors(summary) {
            (figure.figure(&format!("The test error on {workload}"), "Lower is better."))
        }
    }
}
