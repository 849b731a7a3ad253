//! The page of `simulate`.

use maud::html;
use smart_core::{NANOS_PER_MILLI, Nanos};
use smart_simulate::{JobEnd, Outcome, TimelinePhase};

use crate::Picture;
use crate::chart::{Chart, Mark, Series};
use crate::colours::job_colours;
use crate::page::page;

fn name(job: &JobEnd) -> String {
    job.job.name(Some(&job.workload))
}

fn milliseconds(ns: Nanos) -> String {
    format!("{:.3}", ns / NANOS_PER_MILLI)
}

/// Each job's pace from the start to its end.
pub fn sampled_timeline(outcome: &Outcome) -> Picture {
    let mut series = Vec::new();
    let mut highest_ms = 0.0f64;
    let colours = job_colours(outcome.jobs.iter().map(|job| job.workload.as_str()));
    for (job, colour) in outcome.jobs.iter().zip(colours) {
        let mut points = Vec::new();
        for phase in &outcome.phases {
            if let Some(at) = phase.jobs.iter().position(|&other| other == job.job) {
                let pace_ms = phase.paces_ns[at] / NANOS_PER_MILLI;
                points
                    .extend([phase.from_ns, phase.to_ns].map(|ns| (ns / NANOS_PER_MILLI, pace_ms)));
                highest_ms = highest_ms.max(pace_ms);
            }
        }
        series.push(Series::new(&name(job), colour, Mark::Line, points.into_iter()));
    }
    let axes = ["simulated time (ms)", "iteration time (ms)"];
    Chart { axes, series, y: Some(0.0..1.1 * highest_ms), ..Chart::default() }.draw()
}

/// The ends, the timeline, and what they cost.
pub fn sampled_page(outcome: &Outcome) -> String {
    let [answer, cost] = outcome.sentences();
    let body = html! {
        p.answer { (answer) }
        p { (cost) }
        @for note in &outcome.notes { p { (note) } }
        table {
            tr { th { "job" } th { "iterations" } th { "end (ms)" } th { "90 % from" } th { "to" } }
            @for job in &outcome.jobs {
                tr {
                    td { (name(job)) }
                    td { (job.planned) }
                    @for ns in [job.end_ns, job.low_ns, job.high_ns] { td { (milliseconds(ns)) } }
                }
            }
        }
        h2 { "Timeline" }
        (sampled_timeline(outcome).figure("Each job's mean iteration time", "Its line stops where the job ends."))
        details open[outcome.phases.len() <= 20] {
            summary { "The " (outcome.phases.len()) " phases, in each of which the jobs and the background stay the same" }
            div.scroll { table {
                tr {
                    th { "from (ms)" } th { "to (ms)" }
                    @for job in &outcome.jobs { th { (name(job)) " (ms)" } }
                    th { "background's intervals (ns)" } th.words { "paces" }
                }
                @for phase in &outcome.phases {
                    tr {
                        td { (milliseconds(phase.from_ns)) } td { (milliseconds(phase.to_ns)) }
                        @for job in &outcome.jobs {
                            @let at = phase.jobs.iter().position(|&other| other == job.job);
                            td { (at.map_or("ended".to_owned(), |at| milliseconds(phase.paces_ns[at]))) }
                        }
                        td { (intervals(phase)) }
                        td.words { (if phase.measured { "simulated" } else { "guessed, since the phase is short" }) }
                    }
                }
            } }
        }
    };
    page("When the case will end", &body)
}

fn intervals(phase: &TimelinePhase) -> String {
    let spelt = |ns: &Option<Nanos>| ns.map_or("silent".to_owned(), |ns| ns.to_string());
    Vec::from_iter(phase.background_intervals_ns.iter().map(spelt)).join(", ")
}
