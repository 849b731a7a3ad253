//! One job's forecasts beside what happened, and the network at the same times.

use std::collections::BTreeMap;

use maud::{Markup, html};
use smart_aggregate::Overview;
use smart_core::{NANOS_PER_MILLI, Nanos};
use smart_dataset::tables::predictions::ScoredForecast;
use smart_forecast::ends::Backtest;

use crate::chart::{Chart, MAX_POINTS, Mark, Series, envelope};
use crate::diagnosis::ExplainedJob;
use crate::network;
use crate::picture::{COLOURS, INK};

/// The forecasts one iteration ahead.
#[derive(Default)]
pub(crate) struct Timeline {
    /// By iteration.
    points: BTreeMap<u32, Point>,
    /// By iteration, when its last rank ended it, in milliseconds. Only the dataset knows.
    ends: Option<BTreeMap<u32, f64>>,
    pub(crate) explained: Option<ExplainedJob>,
    pub(crate) backtest: Option<Backtest>,
    pub(crate) network: Option<Result<Overview, smart_core::Error>>,
}

/// One iteration's durations, summed over the ranks.
#[derive(Default)]
struct Point {
    actual: Nanos,
    predicted: Nanos,
    lower: Nanos,
    upper: Nanos,
    ranks: f64,
    is_test: bool,
}

impl Timeline {
    pub(crate) fn add(&mut self, forecast: &ScoredForecast<'_>) {
        let point = self.points.entry(forecast.iteration).or_default();
        point.actual += forecast.actual_ns;
        point.predicted += forecast.predicted_ns;
        point.lower += forecast.interval_ns.0;
        point.upper += forecast.interval_ns.1;
        point.ranks += 1.0;
        point.is_test = forecast.split == "test";
    }

    /// Puts it on simulated time, if `ends` has all its iterations, and says whether it did.
    pub(crate) fn set_ends(&mut self, ends: BTreeMap<u32, f64>) -> bool {
        self.ends = Some(ends).filter(|ends| self.points.keys().all(|at| ends.contains_key(at)));
        self.ends.is_some()
    }

    fn x(&self, iteration: u32) -> f64 {
        self.ends.as_ref().map_or(iteration.into(), |ends| ends[&iteration])
    }

    /// From about when its first iteration began to when its last one ended.
    fn span(&self) -> [f64; 2] {
        let places = Vec::from_iter(self.points.keys().map(|&iteration| self.x(iteration)));
        let (first, last) = (places[0], places[places.len() - 1]);
        [first - (last - first).max(1e-3 * last).max(1e-9) / places.len() as f64, last]
    }

    pub(crate) fn draw(&self, subject: &str, run: &str) -> Markup {
        let stride = self.points.len().div_ceil(MAX_POINTS).max(1);
        let shown = Vec::from_iter(self.points.iter().step_by(stride));
        let curve = |sum: fn(&Point) -> Nanos| {
            let mean_ms = move |point: &Point| sum(point) / point.ranks / NANOS_PER_MILLI;
            shown.iter().map(move |&(&iteration, point)| (self.x(iteration), mean_ms(point)))
        };
        let band = curve(|point| point.lower).chain(curve(|point| point.upper).rev());
        let [start, end] = self.span();
        let first_test = self.points.iter().find(|(_, point)| point.is_test);
        let test = first_test.map(|(&iteration, _)| ("test", self.x(iteration)));

        // With the dataset at hand, the picture also has the training, and the network's time.
        let whole = self.explained.as_ref().filter(|_| self.ends.is_some()).map(|job| &job.times);
        let overview = self.network.as_ref().and_then(|network| network.as_ref().ok());
        let run_end = overview.map_or(end, |overview| overview.aggregation.micro.axis.end);
        let first = if whole.is_some() || overview.is_some() { 0.0 } else { start };
        let actual = match whole {
            Some(times) => Series::new("actual", INK, Mark::Line, envelope(times)),
            None => Series::new("actual", INK, Mark::Line, curve(|point| point.actual)),
        };
        let mut chart = Chart {
            axes: [
                if self.ends.is_some() { "time (ms)" } else { "iteration" },
                "iteration time (ms)",
            ],
            series: vec![
                Series::new("90 % interval", COLOURS[0], Mark::Band, band),
                actual,
                Series::new("predicted", COLOURS[4], Mark::Line, curve(|point| point.predicted)),
            ],
            x: Some(first..run_end),
            rules: [("validation", start)].into_iter().chain(test).collect(),
            ..Chart::default()
        };
        chart.series.extend(
            self.explained.as_ref().filter(|_| whole.is_some()).and_then(ExplainedJob::slow),
        );
        html! {
            (chart.draw().figure(&format!("Forecasts of {subject}, run {run}"), "Means over the ranks, each forecast one iteration ahead."))
            @if let Some(overview) = &self.network {
                (network::figure(overview, run, "It has the time axis of the chart above", None))
            }
        }
    }
}
