//! A campaign's labels, and its runs as one tidy table.

use std::collections::BTreeSet;

use smart_core::Error;
use smart_dataset::tables::plain::{self, Column};
use smart_dataset::{Outputs, Store};
use smart_diagnose::{ClassLoad, Compared, Comparison, Labels, NO_VALUE};
use smart_ingest::{label_name, read_labels};

use crate::choice::listed;

/// By run, the labels of its setup that differ between the runs or are asked for, and those of the
/// `table`. Returns them with the names of the labels `by`, as the runs spell them.
pub(crate) fn labels(
    comparison: &Comparison,
    table: Option<&str>,
    by: &[String],
) -> Result<(Vec<Labels>, Vec<String>), Error> {
    let is_asked = |key: &str| by.iter().any(|asked| label_name(asked) == label_name(key));
    let mut all = Vec::new();
    for run in &comparison.runs {
        let mut labels = run.labels.clone();
        labels.extend(run.all_labels.clone().into_iter().filter(|(key, _)| is_asked(key)));
        all.push(labels);
    }
    if let Some(table) = table {
        add_table(comparison, table, by, &mut all)?;
    }

    let known = Vec::from_iter(BTreeSet::from_iter(all.iter().flat_map(Labels::keys).cloned()));
    let mut names = Vec::new();
    for asked in by {
        let Some(name) = known.iter().find(|key| label_name(key) == label_name(asked)) else {
            let cause =
                format!("no run has the label {asked}; the runs differ in {}", listed(&known));
            return Err(Error::bad_input(cause)
                .with_advice("--labels TABLE adds others")
                .at("--by"));
        };
        let lacking = all.iter().filter(|labels| !labels.contains_key(name)).count();
        if lacking > 0 {
            log::warn!("{lacking} of {} runs have no {name}, and count as {NO_VALUE}", all.len());
        }
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    Ok((all, names))
}

fn add_table(
    comparison: &Comparison,
    table: &str,
    by: &[String],
    all: &mut [Labels],
) -> Result<(), Error> {
    let rows = read_labels(table, by)?;
    let mut matched = 0;
    for (run, labels) in comparison.runs.iter().zip(all) {
        // The table may have more of a run's path than its name does, or less.
        let ends_in = |long: &str, short: &str| {
            long.trim_end_matches('/')
                .strip_suffix(short.trim_end_matches('/'))
                .is_some_and(|it| it.ends_with('/') || it.is_empty())
        };
        let by_path = || {
            let mut fitting =
                rows.iter().filter(|(name, _)| ends_in(name, &run.run) || ends_in(&run.run, name));
            match (fitting.next(), fitting.next()) {
                (Some((first, _)), Some((second, _))) => Err(Error::bad_input(format!(
                    "both {first} and {second} may be the run {}",
                    run.run
                ))
                .at(table)),
                (only, _) => Ok(only.map(|(_, labels)| labels)),
            }
        };
        if let Some(row) = rows.get(&run.run).map_or_else(by_path, |row| Ok(Some(row)))? {
            labels.retain(|key, _| !row.contains_key(&label_name(key)));
            labels.extend(row.clone());
            matched += 1;
        }
    }
    if matched == 0 {
        let cause =
            format!("its first column names none of the runs, such as {}", comparison.runs[0].run);
        return Err(Error::bad_input(cause).at(table));
    }
    Ok(())
}

/// Adds `runs.csv` and `runs.parquet`, which have a row for each run and job.
pub(crate) fn add_tidy_table(
    comparison: &Comparison,
    labels: &[Labels],
    out: &Store,
    outputs: &mut Outputs,
) -> Result<(), Error> {
    let mut rows = Vec::new();
    for workload in &comparison.workloads {
        rows.extend(workload.runs.iter().map(|job| (workload.workload.as_str(), job)));
    }
    rows.sort_by_key(|(_, job)| (job.position, job.job));
    let real = |of: &dyn Fn(&Compared) -> Option<f64>| {
        Column::Real(rows.iter().map(|it| of(it.1)).collect())
    };
    let mut columns = vec![
        ("run".to_owned(), Column::Text(rows.iter().map(|it| it.1.run.as_str()).collect())),
        ("job".to_owned(), Column::Integer(rows.iter().map(|it| Some(it.1.job.0)).collect())),
        ("workload".to_owned(), Column::Text(rows.iter().map(|it| it.0).collect())),
        (
            "iterations".to_owned(),
            Column::Integer(rows.iter().map(|it| Some(it.1.iterations as u32)).collect()),
        ),
        ("pace_ns".to_owned(), real(&|job| Some(job.pace_ns))),
        ("mean_ns".to_owned(), real(&|job| Some(job.mean_ns))),
        ("median_ns".to_owned(), real(&|job| Some(job.median_ns))),
        ("p95_ns".to_owned(), real(&|job| Some(job.p95_ns))),
    ];
    type Figure = fn(&ClassLoad) -> Option<f64>;
    let figures: [(&str, Figure); 3] = [
        ("bytes_per_ns", |load| load.bytes_per_ns),
        ("stalls_per_ms", |load| load.stalls_per_ms),
        ("stalled_share", |load| load.stalled_share),
    ];
    for class in BTreeSet::from_iter(rows.iter().flat_map(|it| &it.1.links).map(|load| load.class))
    {
        for (name, figure) in figures {
            let of_class =
                |job: &Compared| figure(job.links.iter().find(|load| load.class == class)?);
            columns.push((format!("{class}_{name}"), real(&of_class)));
        }
    }
    for key in BTreeSet::from_iter(labels.iter().flat_map(Labels::keys)) {
        let values =
            rows.iter().map(|it| labels[it.1.position].get(key).map_or("", String::as_str));
        let mut name = key.clone();
        while columns.iter().any(|(taken, _)| *taken == name) {
            name = format!("label_{name}");
        }
        columns.push((name, typed(values.collect())));
    }

    let columns =
        Vec::from_iter(columns.iter().map(|(name, column)| (name.as_str(), column.clone())));
    outputs.add("runs.csv", smart_tables::csv(&columns, rows.len()));
    outputs.add("runs.parquet", plain::encode(out, "runs.parquet", [columns])?);
    Ok(())
}

/// A label's values as numbers, if they are all numbers that lose no digit by it.
fn typed(values: Vec<&str>) -> Column<'_> {
    let number = |text: &&str| {
        let is_padded = text.len() > 1 && text.starts_with('0') && !text.starts_with("0.");
        let parsed = text.parse::<f64>().ok().filter(|it| it.abs() < 1e15 && !is_padded);
        if text.is_empty() { Some(None) } else { parsed.map(Some) }
    };
    values.iter().map(number).collect::<Option<_>>().map_or(Column::Text(values), Column::Real)
}
