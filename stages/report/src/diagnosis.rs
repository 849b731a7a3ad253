//! The pages of `compare` and `explain`.

use std::collections::BTreeMap;

use maud::{Markup, html};
use smart_aggregate::{Overview, Scale};
use smart_core::NANOS_PER_MILLI;
use smart_diagnose::{
    Comparison, Explanation, MachineMap, Series as Iterations, StoredRun, Table, TraceComparison,
    Words, Workload,
};

use crate::chart::{Chart, Mark, Series, bars, envelope};
use crate::page::page;
use crate::picture::{COLOURS, INK};
use crate::space_time::shaded;
use crate::{machine, network};

const MAX_BARS: usize = 60;

/// A job's explanation, with what its pictures need.
pub struct ExplainedJob {
    /// The explanation.
    pub explanation: Explanation,
    /// By iteration, its end and its duration in milliseconds.
    pub times: Vec<(f64, f64)>,
    /// None without samples.
    pub machine: Option<MachineMap>,
}

/// The pictures of one of the runs that are compared.
pub struct RunPictures {
    /// The run, for its jobs' times.
    pub run: StoredRun,
    /// None without samples.
    pub network: Option<Result<Overview, smart_core::Error>>,
    /// While its first job ran.
    pub machine: Option<MachineMap>,
}

impl ExplainedJob {
    /// Explains a job, and reads what its pictures need.
    pub fn of(run: &StoredRun, job: &Iterations) -> Result<Self, smart_core::Error> {
        Ok(Self {
            explanation: smart_diagnose::explain(run, job)?,
            times: times(job),
            machine: MachineMap::of(run, job)?,
        })
    }

    /// Its words and the machine. `between` stands after the sentences.
    pub(crate) fn section(&self, between: &Markup) -> Markup {
        let Words { sentences, tables } = self.explanation.words();
        html! {
            @for sentence in sentences { p.finding { (sentence) } }
            (between)
            div.row { @for of in &tables { (table(of)) } }
            @if let Some(map) = &self.machine { (machine::figure(map, machine::highest(map))) }
        }
    }

    fn chart(&self, end_ms: f64) -> Markup {
        let Explanation { baseline_ns, fast_iterations, threshold_ns, episodes, .. } =
            &self.explanation;
        let level = |ns: f64| [0.0, end_ms].map(|at| (at, ns / NANOS_PER_MILLI)).into_iter();
        let slow =
            self.times.iter().copied().filter(|(_, ms)| ms * NANOS_PER_MILLI > *threshold_ns);
        let baseline = if fast_iterations.is_some() { "fastest pace" } else { "usual pace" };
        let mut series = vec![
            Series::new("iteration time", INK, Mark::Line, envelope(&self.times)),
            Series::new(baseline, COLOURS[0], Mark::Line, level(*baseline_ns)),
        ];
        if !episodes.is_empty() {
            let slow = Vec::from_iter(slow);
            series.push(Series::new("slow", COLOURS[4], Mark::Dots, envelope(&slow)));
        }
        let axes = ["time (ms)", "iteration time (ms)"];
        Chart { axes, series, x: Some(0.0..end_ms), ..Chart::default() }
            .draw()
            .figure("Means over the ranks.")
    }
}

fn times(job: &Iterations) -> Vec<(f64, f64)> {
    let both = job.ends_ns.iter().zip(&job.durations_ns);
    both.map(|(end, duration)| (end / NANOS_PER_MILLI, duration / NANOS_PER_MILLI)).collect()
}

fn table(Table { title, header, text_columns, rows }: &Table) -> Markup {
    html! {
        div.scroll {
            table {
                caption { (title) }
                tr { @for (at, name) in header.iter().enumerate() { th.words[at < *text_columns] { (name) } } }
                @for row in rows {
                    tr { @for (at, cell) in row.iter().enumerate() { td.words[at < *text_columns] { (cell) } } }
                }
            }
        }
    }
}

/// The page on one job. `network` is its run's, if that has samples.
pub fn explanation_page(
    job: &ExplainedJob,
    network: Option<&Result<Overview, smart_core::Error>>,
) -> String {
    let axis =
        network.and_then(|found| found.as_ref().ok()).map(|found| &found.aggregation.micro.axis);
    let last_ms = job.times.last().map_or(0.0, |&(end, _)| end);
    let pictures = html! {
        (job.chart(axis.map_or(last_ms, |axis| axis.end).max(1e-9)))
        @if let Some(overview) = network { (network::figure(overview, "The network over the same time", None)) }
    };
    let Explanation { run, job: number, .. } = &job.explanation;
    page(&format!("Job {number} of {run}: when it was slow, and why"), &job.section(&pictures))
}

/// The page on several runs, with pictures of the first few.
pub fn comparison_page(comparison: &Comparison, pictured: &[RunPictures]) -> String {
    // By unit, the highest value of any run. On scales of their own, a quiet run would look as hot
    // as a congested one.
    let (mut network_tops, mut machine_tops) = (BTreeMap::new(), BTreeMap::new());
    for RunPictures { network, machine, .. } in pictured {
        if let Some(Ok(overview)) = network {
            let top = network_tops.entry(overview.scale.unit.as_str()).or_insert(0.0);
            *top = network::highest(overview).max(*top);
        }
        if let Some(map) = machine {
            let top = machine_tops.entry(map.unit.as_str()).or_insert(0.0);
            *top = machine::highest(map).max(*top);
        }
    }

    let Words { sentences, tables } = comparison.words();
    let body = html! {
        @for sentence in sentences { p.finding { (sentence) } }
        @for of in &tables { (table(of)) }
        @for workload in &comparison.workloads {
            h2 { (workload.workload) }
            (means(workload))
            (timelines(workload, pictured))
        }
        @for RunPictures { run, network, machine } in pictured.iter().filter(|of| of.network.is_some()) {
            h2 { "The network of " (run.entry.name) }
            @if let Some(overview) = network {
                @let top = overview.as_ref().ok().map(|found| network_tops[found.scale.unit.as_str()]);
                (network::figure(overview, "The whole run, on the time axis and in the colours of all runs", top))
            }
            @if let Some(map) = machine { (machine::figure(map, machine_tops[map.unit.as_str()])) }
        }
    };
    page("Runs side by side", &body)
}

fn means(workload: &Workload) -> Markup {
    let jobs = workload.runs.iter().take(MAX_BARS);
    let values = Vec::from_iter(jobs.map(|job| (job.run.clone(), job.mean_ns / NANOS_PER_MILLI)));
    bars(&values, "mean iteration time (ms)").figure("The first run is the base.")
}

fn timelines(workload: &Workload, pictured: &[RunPictures]) -> Markup {
    let series = workload.runs.iter().filter_map(|compared| {
        let run = &pictured.get(compared.position)?.run;
        let job = run.jobs.iter().find(|job| job.entry.job == compared.job)?;
        let colour = COLOURS[compared.position % COLOURS.len()];
        Some(Series::new(&compared.run, colour, Mark::Line, envelope(&times(job))))
    });
    let chart = Chart {
        axes: ["time (ms)", "iteration time (ms)"],
        series: series.collect(),
        ..Chart::default()
    };
    html! { @if !chart.series.is_empty() { (chart.draw().figure("Means over the ranks.")) } }
}

/// The page on two traces.
pub fn traces_page(comparison: &TraceComparison) -> String {
    let Words { sentences, tables } = comparison.words();
    let body = html! {
        @for sentence in sentences { p.finding { (sentence) } }
        @for (name, aggregation) in comparison.traces.iter().zip(&comparison.aggregations) {
            h2 { (name) }
            @let scale = Scale::of_time(&aggregation.micro);
            (shaded(aggregation, &comparison.partition, &scale, Some(100.0 / scale.per_value)).figure(
                "Both traces have the same blocks, each in the colour of its dominant state."
            ))
        }
        div.row { @for of in &tables { (table(of)) } }
    };
    page("Two traces side by side", &body)
}
