//! The paces of placements.

use std::collections::BTreeMap;

use smart::place::{PlacedCase, Placements};

use super::ends::{milliseconds, or_dash};
use super::{Output, table};

pub(crate) fn output(placements: &Placements) -> Output {
    let mut paragraphs = vec![paces("case", &placements.cases)];
    if !placements.best.is_empty() {
        paragraphs.push(paces("best allocations", &placements.best));
    }
    let mut declined = BTreeMap::<&str, Vec<&str>>::new();
    for case in &placements.cases {
        if let Some(cause) = &case.declined {
            declined.entry(cause).or_default().push(&case.case);
        }
    }
    let mut lines = placements.notes.clone();
    for (cause, cases) in declined {
        let more =
            if cases.len() > 1 { format!(" and {} more", cases.len() - 1) } else { String::new() };
        lines.push(format!("Declined {}{more}: {cause}.", cases[0]));
    }
    paragraphs.push(lines.join("\n"));
    Output::new(placements, paragraphs.join("\n\n"))
}

fn paces(title: &str, cases: &[PlacedCase]) -> String {
    let mut rows = Vec::new();
    for case in cases {
        for job in &case.jobs {
            let [pace, low, high] =
                [job.pace_ns, job.low_ns, job.high_ns].map(|ns| or_dash(ns.map(milliseconds)));
            rows.push([
                case.case.clone(),
                job.job.to_string(),
                job.workload.clone(),
                pace,
                low,
                high,
            ]);
        }
    }
    table([title, "job", "workload", "pace (ms)", "90 % from", "to"], 3, rows.into_iter())
}
