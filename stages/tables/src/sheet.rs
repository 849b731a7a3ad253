//! Tables as CSV.

use smart_dataset::tables::plain::Column;

use crate::measures::Estimate;
use crate::summary::{Cell, Summary};
use crate::table::{Row, Table};

type Measure = fn(&Row) -> Option<Estimate>;

/// The columns of each mean and of its deviation.
const MEASURES: [(&str, &str, Measure); 7] = [
    ("mape", "mape_sd", |row| row.mape),
    ("mae_ns", "mae_ns_sd", |row| row.mae_ns),
    ("rmse_ns", "rmse_ns_sd", |row| row.rmse_ns),
    ("sum_10", "sum_10_sd", |row| row.sum_10),
    ("sum_100", "sum_100_sd", |row| row.sum_100),
    ("coverage", "coverage_sd", |row| row.coverage),
    ("cost_ms", "cost_ms_sd", |row| row.cost_ms),
];

impl Table {
    /// With every digit.
    pub fn csv(&self) -> Vec<u8> {
        let rows = || self.rows.iter();
        let text = |value: fn(&Row) -> &str| Column::Text(rows().map(value).collect());
        let whole = |value: fn(&Row) -> Option<u32>| Column::Integer(rows().map(value).collect());
        let mut columns = vec![
            ("run", text(|row| row.run.as_deref().unwrap_or_default())),
            ("job", whole(|row| Some(row.job?.0))),
            ("model", text(|row| &row.model)),
            ("seen", text(|row| if row.seen { "true" } else { "false" })),
            ("seeds", whole(|row| row.seeds.try_into().ok())),
            ("iterations", whole(|row| row.iterations.try_into().ok())),
        ];
        for (mean, deviation, measure) in MEASURES {
            let all = || rows().map(measure);
            columns.push((mean, Column::Real(all().map(|one| Some(one?.mean)).collect())));
            columns.push((deviation, Column::Real(all().map(|one| one?.deviation).collect())));
        }
        let joined = |row: &Row| Vec::from_iter(row.folders.iter().cloned()).join("; ");
        let folders: Vec<String> = rows().map(joined).collect();
        columns.extend([
            ("against", text(|row| row.against.as_deref().unwrap_or_default())),
            ("p_value", Column::Real(rows().map(|row| row.p_value).collect())),
            ("folders", Column::Text(folders.iter().map(String::as_str).collect())),
        ]);
        csv(&columns, self.rows.len())
    }
}

impl Summary {
    /// Each workload has three columns: the MAPE, its deviation over seeds, and the p-value.
    pub fn csv(&self) -> Vec<u8> {
        type Value = fn(Cell) -> Option<f64>;
        const VALUES: [(&str, Value); 3] = [
            ("", |cell| Some(cell.mape.mean)),
            (" sd", |cell| cell.mape.deviation),
            (" p", |cell| cell.p_value),
        ];
        let models = self.rows.iter().map(|row| row.model.as_str()).collect();
        let mut names = vec!["model".to_owned()];
        let mut columns = vec![Column::Text(models)];
        for (suffix, value) in VALUES {
            for (at, workload) in self.workloads.iter().enumerate() {
                names.push(format!("{workload}{suffix}"));
                columns.push(Column::Real(
                    self.rows.iter().map(|row| value(row.cells[at]?)).collect(),
                ));
            }
        }
        names.push("geometric mean".to_owned());
        columns.push(Column::Real(self.rows.iter().map(|row| row.overall).collect()));
        csv(&Vec::from_iter(names.iter().map(String::as_str).zip(columns)), self.rows.len())
    }
}

/// A spreadsheet would run some texts as formulas.
fn as_text(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

/// Named columns of so many rows.
pub fn csv(columns: &[(&str, Column<'_>)], rows: usize) -> Vec<u8> {
    let cell = |column: &Column<'_>, row: usize| match column {
        Column::Text(all) => as_text(all[row]),
        Column::Integer(all) => all[row].map(|value| value.to_string()).unwrap_or_default(),
        Column::Real(all) => all[row].map(|value| value.to_string()).unwrap_or_default(),
    };
    let mut csv = csv::Writer::from_writer(Vec::new());
    let written = csv.write_record(columns.iter().map(|column| as_text(column.0))).and_then(|()| {
        (0..rows).try_for_each(|row| {
            csv.write_record(columns.iter().map(|(_, column)| cell(column, row)))
        })
    });
    written.expect("the rows are equally long");
    csv.into_inner().expect("memory takes everything")
}
