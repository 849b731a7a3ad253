//! The pages of `compare` and `explain`.

use std::collections::BTreeMap;

use maud::{Markup, html};
use smart_aggregate::{Overview, Scale};
use smart_core::{LinkClass, NANOS_PER_MILLI};
use smart_diagnose::{
    ClassLoad, Comparison, Explanation, MachineMap, Series as Iterations, StoredRun, Table,
    TraceComparison, Words, Workload,
};

use crate::chart::{Chart, Mark, Series, coloured_bars, envelope};
use crate::colours::run_colour;
use crate::page::page;
use crate::picture::{COLOURS, GREY, INK};
use crate::space_time::shaded;
use crate::{machine, network};

const MAX_BARS: usize = 60;
const MAX_SIDE_BY_SIDE: usize = 4;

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
        let explanation = smart_diagnose::explain(run, job)?;
        let machine = MachineMap::of(run, job, &explanation.links)?;
        Ok(Self { explanation, times: times(job), machine })
    }

    /// A dot on each slow iteration, if there is any.
    pub(crate) fn slow(&self) -> Option<Series> {
        let Explanation { threshold_ns, episodes, .. } = &self.explanation;
        let first_ms = episodes.iter().map(|it| it.start_ns / NANOS_PER_MILLI).reduce(f64::min)?;
        let is_slow =
            |&(end_ms, ms): &(f64, f64)| end_ms > first_ms && ms * NANOS_PER_MILLI > *threshold_ns;
        let slow = Vec::from_iter(self.times.iter().copied().filter(is_slow));
        Some(Series::new("slow iteration", COLOURS[8], Mark::Dots, envelope(&slow)))
    }

    /// Its words and the machine. `between` stands after the sentences.
    pub(crate) fn section(&self, between: &Markup) -> Markup {
        let Words { sentences, tables } = self.explanation.words();
        html! {
            @for sentence in sentences { p.finding { (sentence) } }
            (between)
            div.row { @for of in &tables { (table(of)) } }
            @if let Some(map) = &self.machine { (machine::figure(map, &self.explanation.run, map.highest)) }
        }
    }

    fn chart(&self, end_ms: f64) -> Markup {
        let Explanation { baseline_ns, fast_iterations, threshold_ns, .. } = &self.explanation;
        let level = |ns: f64| [0.0, end_ms].map(|at| (at, ns / NANOS_PER_MILLI)).into_iter();
        let baseline = if fast_iterations.is_some() { "fastest pace" } else { "usual pace" };
        let mut series = vec![
            Series::new("iteration time", INK, Mark::Line, envelope(&self.times)),
            Series::new(baseline, COLOURS[0], Mark::Line, level(*baseline_ns)),
        ];
        series.push(Series::new("slow from here on", GREY, Mark::Line, level(*threshold_ns)));
        series.extend(self.slow());
        let axes = ["time (ms)", "iteration time (ms)"];
        let Explanation { run, job, workload, .. } = &self.explanation;
        let name = job.name(workload.as_deref());
        Chart { axes, series, x: Some(0.0..end_ms), ..Chart::default() }
            .draw()
            .figure(&format!("Iteration times of {name} in {run}"), "Means over the ranks.")
    }
}

fn times(job: &Iterations) -> Vec<(f64, f64)> {
    let both = job.ends_ns.iter().zip(&job.durations_ns);
    both.map(|(end, duration)| (end / NANOS_PER_MILLI, duration / NANOS_PER_MILLI)).collect()
}

pub(crate) fn table(Table { title, header, text_columns, rows }: &Table) -> Markup {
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
        @if let Some(overview) = network { (network::figure(overview, &job.explanation.run, "It has the time axis of the chart above", None)) }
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
            *top = map.highest.max(*top);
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
            (link_classes(workload))
        }
        @for RunPictures { run, network, machine } in pictured.iter().filter(|of| of.network.is_some()) {
            h2 { "The network of " (run.entry.name) }
            @if let Some(overview) = network {
                @let top = overview.as_ref().ok().map(|found| network_tops[found.scale.unit.as_str()]);
                (network::figure(overview, &run.entry.name, "All runs have this time axis and these colours", top))
            }
            @if let Some(map) = machine { (machine::figure(map, &run.entry.name, machine_tops[map.unit.as_str()])) }
        }
    };
    page("Runs side by side", &body)
}

fn means(workload: &Workload) -> Markup {
    let jobs = workload.runs.iter().take(MAX_BARS);
    let values = Vec::from_iter(jobs.map(|job| (job.run.clone(), job.mean_ns / NANOS_PER_MILLI)));
    let title = format!("Mean iteration time of {}", workload.workload);
    coloured_bars(&values, "mean iteration time (ms)", |at| run_colour(workload.runs[at].position))
        .figure(&title, "The first run is the base.")
}

/// The runs side by side for each class of links: once for the traffic, and once for the stalls.
fn link_classes(workload: &Workload) -> Markup {
    let jobs = &workload.runs[..workload.runs.len().min(MAX_SIDE_BY_SIDE)];
    let draw = |what: &str, axis: &str, value: fn(&ClassLoad) -> Option<f64>| {
        let (mut values, mut colours) = (Vec::new(), Vec::new());
        for class in LinkClass::ALL.map(LinkClass::name) {
            for job in jobs {
                if let Some(value) =
                    job.links.iter().find(|load| load.class == class).and_then(value)
                {
                    values.push((format!("{}: {}", class.replace('_', " "), job.run), value));
                    colours.push(run_colour(job.position));
                }
            }
        }
        let title = format!("{what} by class of link while {} ran", workload.workload);
        html! {
            @if !values.is_empty() {
                (coloured_bars(&values, axis, |at| colours[at]).figure(&title, "Each bar is the mean port of its class."))
            }
        }
    };
    html! {
        (draw("Traffic", "GB/s", |load| load.bytes_per_ns))
        (draw("Stalls", "time with full buffers (%)", |load| Some(100.0 * load.stalled_share?)))
    }
}

fn timelines(workload: &Workload, pictured: &[RunPictures]) -> Markup {
    let series = workload.runs.iter().filter_map(|compared| {
        let run = &pictured.get(compared.position)?.run;
        let job = run.jobs.iter().find(|job| job.entry.job == compared.job)?;
        let colour = run_colour(compared.position);
        Some(Series::new(&compared.run, colour, Mark::Line, envelope(&times(job))))
    });
    let chart = Chart {
        axes: ["time (ms)", "iteration time (ms)"],
        series: series.collect(),
        ..Chart::default()
    };
    html! { @if !chart.series.is_empty() { (chart.draw().figure(&format!("Iteration times of {}", workload.workload), "Means over the ranks.")) } }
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
                &format!("The blocks of {name}"),
                "Both traces have the same blocks, each in the colour of its dominant state."
            ))
        }
        div.row { @for of in &tables { (table(of)) } }
    };
    page("Two traces side by side", &body)
}
