//! How early a job's end could have been told.

use maud::{Markup, html};
use smart_core::{JobId, NANOS_PER_MILLI};
use smart_forecast::ends::{Backtest, Cut};

use crate::chart::{Chart, Mark, Series};
use crate::picture::{COLOURS, INK};

/// The backtest of one job of one run.
#[derive(Clone, Debug)]
pub struct EndBacktest {
    /// The run's name.
    pub run: String,
    /// The job.
    pub job: JobId,
    /// The forecasts of its end.
    pub backtest: Backtest,
}

pub(crate) fn draw(test: &Backtest, subject: &str) -> Markup {
    let curve = |time: fn(&Cut) -> f64| {
        test.cuts
            .iter()
            .map(move |cut| (100.0 * cut.share, 100.0 * (time(cut) / test.end_ns - 1.0)))
    };
    let band = curve(|cut| cut.low_ns).chain(curve(|cut| cut.high_ns).rev());
    let told = curve(|cut| cut.end_ns)
        .zip(&test.cuts)
        .filter(|(_, cut)| !cut.bounds_only)
        .map(|(point, _)| point);
    let enough = 100.0 * (1.0 - test.skippable);
    let chart = Chart {
        axes: ["iterations seen (%)", "error of the end (%)"],
        series: vec![
            Series::new("90 % interval", COLOURS[0], Mark::Band, band),
            Series::new("true end", INK, Mark::Line, [(0.0, 0.0), (100.0, 0.0)].into_iter()),
            Series::new("forecast", COLOURS[4], Mark::Line, told),
        ],
        x: Some(0.0..100.0),
        rules: Vec::from_iter((test.skippable > 0.0).then_some(("within 1 %", enough))),
        ..Chart::default()
    };
    html! {
        p {
            "Its last mark is at " (format!("{:.1}", test.end_ns / NANOS_PER_MILLI)) " ms. "
            @if test.skippable > 0.0 {
                "The last " strong { (format!("{:.0} %", 100.0 * test.skippable)) }
                " of its iterations could have been skipped for an error of 1 %."
            } @else {
                "No share of its iterations tells that within 1 %."
            }
        }
        (chart.draw().figure(&format!("The forecast end of {subject}"), "It comes from this run alone. Above zero it is too late."))
    }
}
