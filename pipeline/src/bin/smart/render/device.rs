//! The check of a device.

use smart::ErrorKind;
use smart::device_check::Report;
use smart_model::check::{Comparison, Timing};

use super::{Output, table};

pub(crate) fn output(report: &Report) -> Output {
    let device =
        report.gpu.as_ref().map_or("The CPU, in a GPU's passes,".to_owned(), ToString::to_string);
    let verdict = if report.ok { "agrees with" } else { "differs from" };
    let header = ["Network", "Result", "Nearest to its bound", "Difference", "Bound"];
    let mut paragraphs = vec![
        format!("{device} {verdict} the CPU."),
        table(header, 3, report.comparisons.iter().map(compared)),
    ];
    if !report.timings.is_empty() {
        let header = [
            "Network",
            "Training window, ms",
            "PyTorch",
            "At 1,056 nodes",
            "PyTorch",
            "Forecast, ms",
            "PyTorch",
        ];
        paragraphs.push(table(
            header,
            1,
            report.timings.iter().map(|timing| timed(timing, report)),
        ));
    }
    if report.pytorch.is_some() {
        paragraphs.push("PyTorch runs each rank through GPT-2, in f32.".to_owned());
    }
    Output::new(report, paragraphs.join("\n\n")).failing((!report.ok).then_some(ErrorKind::Machine))
}

fn compared(Comparison { name, ok, skipped, differences }: &Comparison) -> Vec<String> {
    let nearest = differences
        .iter()
        .max_by(|a, b| (a.found / a.bound).abs().total_cmp(&(b.found / b.bound).abs()));
    let Some(nearest) = nearest else {
        return vec![name.clone(), "skipped".to_owned(), skipped.clone().unwrap_or_default()];
    };
    let result = if *ok { "ok" } else { "failed" };
    let [found, bound] = [nearest.found, nearest.bound].map(|value| format!("{value:.1e}"));
    vec![name.clone(), result.to_owned(), nearest.of.clone(), found, bound]
}

fn timed(timing: &Timing, report: &Report) -> [String; 7] {
    let peer = report.pytorch.as_ref().and_then(|peer| peer.timings.get(timing.kind.name()));
    let millis =
        |seconds: Option<f64>| seconds.map_or(String::new(), |s| format!("{:.2}", 1e3 * s));
    [
        timing.name.clone() + if timing.is_finite { "" } else { " (not finite)" },
        millis(Some(timing.window_seconds)),
        millis(peer.and_then(|peer| peer.window_seconds)),
        millis(timing.large_window_seconds),
        millis(peer.and_then(|peer| peer.large_window_seconds)),
        millis(Some(timing.forecast_seconds)),
        millis(peer.and_then(|peer| peer.forecast_seconds)),
    ]
}
