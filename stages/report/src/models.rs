//! The report on trained models. It leads with how good they are.

use maud::{Markup, html};
use smart_dataset::RunEntry;
use smart_train::Metrics;

use crate::chart::{Chart, MAX_POINTS, Mark, Series, bars};
use crate::ends;
use crate::page::{page, percent};
use crate::picture::COLOURS;
use crate::results::{Results, timelines_each};

const BASELINES: [&str; 3] = ["ridge", "mean", "last"];
/// Errors this close, relative to each other, are called level.
const LEVEL: f64 = 0.02;

impl Results {
    fn runs(&self) -> impl Iterator<Item = &RunEntry> {
        let names = self.metrics.provenance.runs.iter();
        names.filter_map(|name| self.dataset.as_ref()?.manifest.run(name))
    }

    fn test(&self, predictor: &str) -> Option<f64> {
        self.metrics.test.get(predictor).map(|score| score.mape)
    }

    /// What tells it from other models of the same job.
    fn name(&self) -> String {
        format!("{} in {}", self.metrics.kind.name(), self.folder)
    }

    /// The model against each baseline, in one sentence.
    fn answer(&self, is_one_of_several: bool) -> Markup {
        let (kind, [_, mape]) = (self.metrics.kind.name(), self.metrics.mapes());
        let against = |name: &str| {
            let other = self.test(name).filter(|_| name != kind)?;
            Some(match 1.0 - mape / other {
                gain if gain > LEVEL => format!("{:.0} % less than {name}", 100.0 * gain),
                gain if gain < -LEVEL && gain.is_finite() => {
                    format!("{:.0} % more than {name}", -100.0 * gain)
                }
                gain if gain < -LEVEL => format!("more than {name}"),
                _ => format!("level with {name}"),
            })
        };
        let comparisons = Vec::from_iter(BASELINES.into_iter().rev().filter_map(against));
        html! {
            p.answer {
                "On " (self.metrics.provenance.subject()) ", "
                @if is_one_of_several { (self.name()) } @else { (kind) }
                " is off by "
                strong { (percent(Some(mape))) " %" } ": " (comparisons.join(", ")) "."
            }
        }
    }

    fn section(&self, timelines: usize) -> Markup {
        let Metrics { provenance, settings, .. } = &self.metrics;
        let mut errors = Vec::from_iter(
            self.metrics.test.iter().map(|(name, score)| (name.clone(), score.mape)),
        );
        errors.sort_by_key(|(name, _)| !name.starts_with(settings.model.kind.name()));
        errors
            .iter_mut()
            .for_each(|(name, _)| *name = name.replace("_offline", ", not tuned online"));
        html! {
            (bars(&errors, "test MAPE (%)").figure("Lower is better."))
            @for ((run, _), timeline) in self.timelines.iter().take(timelines) {
                h3 { "Predicted and actual, run " (run) }
                (timeline.draw())
                @if let Some(explained) = &timeline.explained {
                    h3 { "When it was slow, and why, run " (run) }
                    (explained.section(&html! {}))
                }
                @if let Some(test) = timeline.backtest.as_ref().filter(|test| !test.cuts.is_empty()) {
                    h3 { "How early its end was known, run " (run) }
                    (ends::draw(test))
                }
            }
            @if self.timelines.len() > timelines {
                p { "Runs in predictions.parquet alone: " (self.timelines.len() - timelines) }
            }
            h3 { "Errors and training" }
            div.row { (self.by_rank()) (self.by_horizon()) (self.training()) }
            (self.communication())
            h3 { "Input warnings" }
            @let warnings = Vec::from_iter(self.runs().flat_map(|run| &run.warnings));
            @if self.dataset.is_none() {
                p { "The dataset was not found, so its warnings and the network are not shown." }
            } @else if warnings.is_empty() {
                p { "None." }
            }
            ul { @for warning in warnings.iter().take(100) { li { (warning) } } }
            h3 { "Provenance" }
            dl {
                dt { "Runs" } dd { (provenance.runs.join(", ")) }
                dt { "Dataset" }
                dd { (provenance.dataset) ", version " (provenance.dataset_version) }
                dt { "Program" } dd { "smart " (provenance.program_version) }
                dt { "Seed" } dd { (settings.train.seed) }
            }
            details {
                summary { "Settings" }
                pre { (toml::to_string(settings).unwrap_or_default()) }
            }
        }
    }

    fn by_rank(&self) -> Markup {
        let ranks = self.by_rank.iter().step_by(self.by_rank.len().div_ceil(MAX_POINTS).max(1));
        let mapes = ranks.map(|(&rank, errors)| (rank.into(), 100.0 * errors.sum / errors.count));
        let series = vec![Series::new("test", COLOURS[0], Mark::Dots, mapes)];
        let chart = Chart { axes: ["rank", "MAPE (%)"], series, is_half: true, ..Chart::default() };
        chart.draw().figure("Error by rank, one iteration ahead.")
    }

    fn by_horizon(&self) -> Markup {
        let kind = self.metrics.kind.name();
        let names = [kind].into_iter().chain(BASELINES.into_iter().filter(|name| *name != kind));
        let series = names.zip(COLOURS).filter_map(|(name, colour)| {
            let errors = (1..).zip(&self.metrics.test.get(name)?.by_horizon);
            Some(Series::new(name, colour, Mark::Line, errors.map(|(at, &mape)| (at.into(), mape))))
        });
        let (axes, steps) =
            (["iterations ahead", "test MAPE (%)"], self.metrics.settings.model.horizon);
        let x = Some(0.5..steps as f64 + 0.5);
        Chart { axes, series: series.collect(), x, is_half: true, ..Chart::default() }
            .draw()
            .figure("Error by horizon.")
    }

    fn training(&self) -> Markup {
        let epochs = &self.metrics.epochs;
        let curve = |name, colour, value: fn(&smart_train::Epoch) -> f64| {
            Series::new(
                name,
                colour,
                Mark::Line,
                epochs.iter().map(|epoch| (epoch.epoch as f64, value(epoch))),
            )
        };
        let series = vec![
            curve("training", COLOURS[0], |epoch| epoch.train_loss),
            curve("validation", COLOURS[1], |epoch| epoch.validation_mape),
        ];
        let x = Some(0.5..epochs.len() as f64 + 0.5);
        let chart =
            Chart { axes: ["epoch", "MAPE (%)"], series, x, is_half: true, ..Chart::default() };
        let caption = "Training. The epoch with the least validation error is kept.";
        html! { @if !epochs.is_empty() { (chart.draw().figure(caption)) } }
    }

    fn communication(&self) -> Markup {
        let known = self.timelines.keys().find_map(|(name, number)| {
            let run = self.runs().find(|run| run.name == *name)?;
            run.communication_of(run.jobs.iter().find(|job| job.job == *number)?)
        });
        html! {
            @if let Some(description) = &self.metrics.provenance.communication {
                h3 { "Communication" }
                p { (description) }
            }
            @if let Some(summary) = known.filter(|summary| !summary.patterns.is_empty()) {
                @let shares = summary.patterns.iter().take(12);
                @let shares = shares.map(|(name, share)| (name.clone(), 100.0 * share));
                @let caption = format!("Recorded on {} ranks.", summary.ranks);
                (bars(&Vec::from_iter(shares), "share of the bytes (%)").figure(&caption))
            }
        }
    }
}

/// The report on some models.
pub fn models_page(models: &[Results]) -> String {
    let body = html! {
        @for model in models { (model.answer(models.len() > 1)) }
        table {
            tr {
                th { "Test MAPE (%)" } th.words { "model" } th { "its error" }
                @for name in BASELINES { th { (name) } }
                th { "inside the 90 % interval (%)" }
            }
            @for model in models {
                tr {
                    td { (model.metrics.provenance.subject()) }
                    td.words { (model.name()) }
                    td { strong { (percent(Some(model.metrics.mapes()[1]))) } }
                    @for name in BASELINES { td { (percent(model.test(name))) } }
                    td { (format!("{:.1}", 100.0 * model.metrics.interval_coverage)) }
                }
            }
        }
        p {
            "The error is the mean absolute percentage error (MAPE) of each rank's iteration \
             time, over the last fifth of a job. The baselines are the linear predictor that a \
             network starts from (ridge), the mean of a rank's last eight times (mean), and its \
             last one (last)."
        }
        @for model in models {
            h2 { (model.metrics.provenance.subject()) @if models.len() > 1 { ": " (model.name()) } }
            (model.section(timelines_each(models.len())))
        }
    };
    page("Forecasts of iteration times", &body)
}
