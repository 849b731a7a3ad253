//! A model's forecasts beside what happened, and the network at the same times.

use std::collections::BTreeMap;

use maud::{Markup, html};
use smart_aggregate::{Aggregation, Listing, Options, PortMicro, best};
use smart_dataset::tables::{iterations, predictions};
use smart_dataset::{Dataset, JobEntry, JobId, NANOS_PER_MILLI, RunEntry, Store};

use crate::chart::{Chart, Mark, Series};
use crate::picture::{COLOURS, INK};
use crate::space_time;

/// A longer job is drawn by every nth iteration.
const MAX_POINTS: usize = 1500;
const SLICES: usize = 48;
const NETWORK_BYTES: usize = 2 << 30;

/// The forecasts one iteration ahead.
#[derive(Default)]
pub(crate) struct Forecasts {
    /// By run and job, and then by iteration.
    pub(crate) jobs: BTreeMap<(String, JobId), BTreeMap<u32, Point>>,
    /// By rank, the sum of the relative test errors, and their number.
    by_rank: BTreeMap<u32, (f64, f64)>,
}

#[derive(Default)]
pub(crate) struct Point {
    /// Over the ranks: the actual and the predicted duration, and the interval's ends.
    sums: [f64; 4],
    ranks: f64,
    is_test: bool,
}

impl Forecasts {
    pub(crate) fn read(store: &Store) -> Result<Self, smart_dataset::Error> {
        let mut all = Self::default();
        predictions::read(store, smart_train::PREDICTIONS, |row| {
            if row.horizon > 1 {
                return;
            }
            let job = all.jobs.entry((row.run.to_owned(), row.job)).or_default();
            let point = job.entry(row.iteration).or_default();
            let values = [row.actual_ns, row.predicted_ns, row.interval_ns.0, row.interval_ns.1];
            point.sums = std::array::from_fn(|at| point.sums[at] + values[at]);
            (point.ranks, point.is_test) = (point.ranks + 1.0, row.split == "test");
            if point.is_test {
                let sum = all.by_rank.entry(row.rank.0).or_default();
                *sum = (sum.0 + (row.predicted_ns / row.actual_ns - 1.0).abs(), sum.1 + 1.0);
            }
        })?;
        Ok(all)
    }

    pub(crate) fn by_rank(&self) -> Markup {
        let errors = self.by_rank.iter().step_by(self.by_rank.len().div_ceil(MAX_POINTS).max(1));
        let errors = errors.map(|(&rank, (sum, count))| (rank.into(), 100.0 * sum / count));
        let series = vec![Series::new("test", COLOURS[0], Mark::Dots, errors)];
        let chart = Chart { axes: ["rank", "MAPE (%)"], series, is_half: true, ..Chart::default() };
        chart.draw().figure("Error by rank, one iteration ahead.")
    }
}

/// One job's scored iterations. With its dataset, they are over simulated time, above the network.
pub(crate) fn timeline(
    points: &BTreeMap<u32, Point>,
    source: Option<(&Dataset, &RunEntry, &JobEntry)>,
) -> Markup {
    let marks =
        source.and_then(|(dataset, _, job)| iterations::read(&dataset.store, &job.files).ok());
    // By iteration, when its last rank ended it.
    let mut ends = BTreeMap::<u32, f64>::new();
    for row in marks.iter().flatten() {
        let end = ends.entry(row.iteration).or_default();
        *end = end.max(row.end_ns / NANOS_PER_MILLI);
    }
    let source = source.filter(|_| points.keys().all(|iteration| ends.contains_key(iteration)));
    let x =
        |iteration: &u32| if source.is_some() { ends[iteration] } else { f64::from(*iteration) };
    let shown = Vec::from_iter(points.iter().step_by(points.len().div_ceil(MAX_POINTS).max(1)));
    let curve = |which: usize| {
        shown.iter().map(move |(at, own)| (x(at), own.sums[which] / own.ranks / NANOS_PER_MILLI))
    };
    let places = Vec::from_iter(points.keys().map(x));
    let (first, last) = (places[0], places[places.len() - 1]);
    let start = first - (last - first).max(1e-3 * last).max(1e-9) / places.len() as f64;
    let test = points.iter().find(|(_, own)| own.is_test).map(|(at, _)| ("test", x(at)));
    let chart = Chart {
        axes: [if source.is_some() { "time (ms)" } else { "iteration" }, "iteration time (ms)"],
        series: vec![
            Series::new("90 % interval", COLOURS[0], Mark::Band, curve(2).chain(curve(3).rev())),
            Series::new("actual", INK, Mark::Line, curve(0)),
            Series::new("predicted", COLOURS[4], Mark::Line, curve(1)),
        ],
        x: Some(start..last),
        rules: [("validation", start)].into_iter().chain(test).collect(),
        ..Chart::default()
    };
    let sampled = source.filter(|(_, run, _)| run.sampling.is_some());
    html! {
        (chart.draw().figure("Means over the ranks, each forecast one iteration ahead."))
        @match sampled.map(|own| network(own, [start, last])) {
            Some(Ok(figure)) => (figure),
            Some(Err(smart_aggregate::Error::TooLarge { .. })) => p {
                "The machine is too large to draw here; try `smart aggregate` with fewer slices."
            },
            Some(Err(error)) => p { "The network is not shown: " (error) },
            None => {}
        }
    }
}

fn network(
    (dataset, run, job): (&Dataset, &RunEntry, &JobEntry),
    span: [f64; 2],
) -> Result<Markup, smart_aggregate::Error> {
    let (span, limit_bytes) = (span.map(Some), NETWORK_BYTES);
    // One counter makes a picture that can be read, and time spent stalled says most.
    let names = run.counter_names();
    let counter = names.iter().find(|name| **name == "busy_ns").or(names.first());
    let counters = Vec::from_iter(counter.map(|&name| name.to_owned()));
    let micro =
        PortMicro { run, job, counters: Some(&counters), span, slices: SLICES, limit_bytes }
            .read(&dataset.store)?;
    let aggregation = Aggregation::new(micro, Options { likeness: None, phases: 1, limit_bytes })?;
    let list = aggregation.list(&Listing::Threshold(1.0 / 16.0))?;
    let partition = &list[best(&list)];
    let caption = format!(
        "The network's ports over the same time, aggregated at p = {}. The darker a block, the \
         higher its counter. A diagonal marks a block whose cells differ much.",
        partition.p
    );
    Ok(space_time(&aggregation, partition).figure(&caption))
}
