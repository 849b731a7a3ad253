//! Tables of accuracy.

use smart::tables::{Estimate, Row, Tabled};

use super::{Output, table};

pub(crate) fn output(Tabled { table: all, out }: &Tabled) -> Output {
    let number = |estimate: Option<Estimate>, digits: usize| {
        estimate.map_or("-".to_owned(), |Estimate { mean, deviation }| {
            let spread = deviation.map(|deviation| format!(" ± {deviation:.digits$}"));
            format!("{mean:.digits$}{}", spread.unwrap_or_default())
        })
    };
    let cells = |row: &Row| {
        [
            row.subject(),
            row.model.clone(),
            if row.seen { "yes" } else { "no" }.to_owned(),
            number(row.mape, 2),
            number(row.sum_10, 2),
            number(row.coverage, 1),
            number(row.cost_ms, 2),
            row.p_text().unwrap_or("-".to_owned()),
        ]
    };
    let header = ["run, job", "model", "seen", "MAPE %", "sum of 10 %", "coverage %", "ms", "p"];
    let mut lines = vec![table(header, 3, all.rows.iter().map(cells))];
    let mut references = all.rows.iter().filter_map(|row| row.against.as_deref());
    let first = references.next().filter(|first| references.all(|other| other == *first));
    let reference = first.unwrap_or("a job's best model");
    lines.push(format!("p: how likely so large a difference from {reference} is by chance"));
    lines.extend(out.iter().map(|out| format!("the CSV and LaTeX files are in {out}")));
    Output::new(all, lines.join("\n"))
}
