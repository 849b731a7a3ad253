//! End times, backtests, sampled cases, and what a server has skipped.

use serde_json::json;
use smart::ends::{JobBacktest, JobStatus, NetworkStatus, Status};
use smart::serve::Served;
use smart::simulate::{JobEnd, Outcome};
use smart::{ErrorKind, exit_status};
use smart_core::{NANOS_PER_MILLI, Nanos, spelt_seconds};
use smart_serve::JobSummary;

use super::{Output, table};

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

pub(super) fn milliseconds(ns: Nanos) -> String {
    format!("{:.3}", ns / NANOS_PER_MILLI)
}

pub(crate) fn status(status: &Status) -> Output {
    let clock = if status.is_simulated { " of simulated time" } else { "" };
    let now = format!("{} ms{clock}", milliseconds(status.now_ns));
    let last = |time: fn(&JobStatus) -> Option<Nanos>| {
        status.jobs.iter().try_fold(0.0, |last: Nanos, job| Some(last.max(time(job)?)))
    };
    let bounds = last(|job| job.low_ns).zip(last(|job| job.high_ns));
    let mut lines = vec![match (last(|job| job.end_ns), bounds) {
        _ if status.ended => format!("The run has ended, at {now}."),
        _ if status.jobs.iter().all(|job| job.rest_skipped) => {
            format!("The run's marks stop at {now}, and the rest was skipped.")
        }
        (Some(last_ns), _) if last_ns > 0.0 => format!(
            "The run is at {now}, and will end at about {} ms: {:.0} % is done.",
            milliseconds(last_ns),
            (100.0 * status.now_ns / last_ns).floor()
        ),
        (None, Some((low_ns, high_ns))) => format!(
            "The run is at {now}, and will end between {} and {} ms.",
            milliseconds(low_ns),
            milliseconds(high_ns)
        ),
        _ => format!("The run is at {now}."),
    }];

    let row = |job: &JobStatus| {
        let [end, low, high] =
            [job.end_ns, job.low_ns, job.high_ns].map(|ns| or_dash(ns.map(milliseconds)));
        let [number, done] = [job.job.0, job.done].map(|number| number.to_string());
        [number, or_dash(job.workload.as_ref()), done, or_dash(job.planned), end, low, high]
    };
    let header = ["job", "workload", "done", "planned", "end (ms)", "90 % from", "to"];
    lines.push(table(header, 2, status.jobs.iter().map(row)));

    for job in &status.jobs {
        lines.extend(job.network.as_ref().map(|shown| network(&job.name(), shown)));
        if let Some(full_ns) = job.full_end_ns {
            let (name, ms) = (job.name(), milliseconds(full_ns));
            lines.push(format!("Simulated in full, {name} would end at about {ms} ms."));
        }
        if !job.lent_by.is_empty() {
            lines.push(format!(
                "The pace of {} is also known from {}.",
                job.name(),
                job.lent_by.join(", ")
            ));
        }
    }
    let wall = status.wall.wall_seconds_left.zip(status.wall.slurm_time.as_ref());
    if let Some((left_s, limit)) = wall.filter(|_| !status.ended) {
        lines.push(format!(
            "It needs about {} more of wall-clock time. For a whole run like it, give Slurm --time={limit}.",
            spelt_seconds(left_s)
        ));
    }
    lines.extend(status.notes.iter().cloned());
    Output::new(status, lines.join("\n"))
}

fn network(job: &str, shown: &NetworkStatus) -> String {
    let counters = shown.means.values().take(1).flat_map(|means| means.keys().map(String::as_str));
    let rows = shown.means.iter().map(|(&class, means)| {
        let values = means.values().map(|mean| format!("{mean:.1}"));
        Vec::from_iter([class.to_owned()].into_iter().chain(values))
    });
    let means = table(Vec::from_iter(["links"].into_iter().chain(counters)), 1, rows);
    format!("A port's mean sample during iteration {} of {job}:\n{means}", shown.iteration)
}

pub(crate) fn backtest(jobs: &[JobBacktest]) -> Output {
    let section = |job: &JobBacktest| {
        let test = &job.backtest;
        let verdict = match test.skippable {
            0.0 => "no share of it tells that within 1 %".to_owned(),
            share => {
                format!("skipping its last {:.0} % would have told that within 1 %", 100.0 * share)
            }
        };
        let rows = test.cuts.iter().map(|cut| {
            let told = |text: String| or_dash((!cut.bounds_only).then_some(text));
            let holds = (cut.low_ns..=cut.high_ns).contains(&test.end_ns);
            [
                format!("{:.0}", 100.0 * cut.share),
                cut.done.to_string(),
                told(milliseconds(cut.end_ns)),
                told(format!("{:+.2}", cut.error)),
                told(format!("{:+.2}", cut.error_of_remaining)),
                (if holds { "yes" } else { "no" }).to_owned(),
            ]
        });
        let header =
            ["seen (%)", "iterations", "end (ms)", "error (%)", "of the rest (%)", "in interval"];
        format!(
            "The end of {} is at {} ms; {verdict}.\n{}",
            job.name(),
            milliseconds(test.end_ns),
            table(header, 0, rows)
        )
    };
    let now_ns = jobs.iter().map(|job| job.backtest.end_ns).fold(0.0, f64::max);
    let values = jobs.iter().map(|job| {
        let mut value = json!(job);
        // The fields of a forecast, for a job that has ended.
        value["planned"] = job.done.into();
        value["low_ns"] = job.backtest.end_ns.into();
        value["high_ns"] = job.backtest.end_ns.into();
        value
    });
    let text = Vec::from_iter(jobs.iter().map(section)).join("\n\n");
    Output::new(&json!({ "now_ns": now_ns, "jobs": Vec::from_iter(values) }), text)
}

pub(crate) fn simulated(outcome: &Outcome, page: &str) -> Output {
    let row = |job: &JobEnd| {
        let [end, low, high] = [job.end_ns, job.low_ns, job.high_ns].map(milliseconds);
        [job.job.to_string(), job.workload.clone(), job.planned.to_string(), end, low, high]
    };
    let header = ["job", "workload", "planned", "end (ms)", "90 % from", "to"];
    let [answer, cost] = outcome.sentences();
    let mut lines = vec![answer, table(header, 2, outcome.jobs.iter().map(row)), cost];
    if !outcome.lent_by.is_empty() {
        lines.push(format!("Some paces are known from {}.", outcome.lent_by.join(", ")));
    }
    lines.extend(outcome.notes.iter().cloned());
    lines.push(format!("open {page}"));
    let mut value = json!(outcome);
    value["page"] = page.into();
    Output::new(&value, lines.join("\n"))
}

pub(crate) fn served(Served { summary, status }: &Served) -> Output {
    let skipped: u64 = summary.jobs.iter().map(|job| u64::from(job.skipped)).sum();
    let mut lines = vec![format!(
        "The simulation sent {} records, and its jobs skipped {skipped} iterations.",
        summary.records
    )];

    let row = |job: &JobSummary| {
        let [error, low, high] = [job.error, job.error_low, job.error_high]
            .map(|percent| or_dash(percent.map(|percent| format!("{percent:+.2}"))));
        let counts =
            [job.nodes, job.simulated, job.skipped as usize].map(|count| count.to_string());
        let [nodes, simulated, skipped] = counts;
        [
            job.name.clone(),
            nodes,
            simulated,
            skipped,
            milliseconds(job.skipped_ns),
            error,
            low,
            high,
        ]
    };
    if !summary.jobs.is_empty() {
        let header =
            ["", "nodes", "simulated", "skipped", "in (ms)", "end off by (%)", "90 % from", "to"];
        lines.push(table(header, 1, summary.jobs.iter().map(row)));
    }
    if summary.jobs.iter().any(|job| job.skipped_is_counted) {
        lines.push(
            "No config gave the skipped range, so requests were counted, and rollbacks count twice."
                .to_owned(),
        );
    }
    if summary.nodes_without_records > 0 {
        lines.push(format!(
            "{} nodes asked before their job had sent a record. They got its pace from an \
             earlier simulation or from its other nodes, and their error is unknown.",
            summary.nodes_without_records
        ));
    }
    lines.extend(summary.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines
        .extend(summary.unanswered.iter().map(|cause| format!("A forecast was refused: {cause}.")));
    let status = match *status {
        // A script may hide that the simulator has aborted.
        Some(0) if summary.unanswered.is_some() => exit_status(ErrorKind::BadInput),
        Some(0) | None => 0,
        Some(status) => {
            lines.push(format!("The simulator failed or was stopped, with status {status}."));
            status
        }
    };
    Output { status, ..Output::new(summary, lines.join("\n")) }
}
