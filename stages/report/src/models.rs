//! The report on trained models. It leads with how good they are.

use maud::{Markup, html};
use smart_dataset::{Dataset, RunEntry, Store};
use smart_train::{Error, Metrics};

use crate::chart::{Chart, Mark, Series, bars};
use crate::forecasts::{Forecasts, timeline};
use crate::page::{page, percent};
use crate::picture::COLOURS;

const BASELINES: [&str; 3] = ["ridge", "mean", "last"];
/// The timelines in a report, shared among its models. Each has one at least.
const MAX_TIMELINES: usize = 6;
/// Errors this close, relative to each other, are called level.
const LEVEL: f64 = 0.02;

/// What `train` or `evaluate` wrote.
pub struct Results {
    metrics: Metrics,
    forecasts: Forecasts,
    dataset: Option<Dataset>,
}

impl Results {
    /// Reads a folder of results. Its dataset is looked for in `nearby`, in case the two were moved
    /// together, and then where it was. Without it the report says less.
    pub fn open(store: &Store, nearby: &[Store]) -> Result<Self, Error> {
        let (metrics, forecasts) = (Metrics::open(store)?, Forecasts::read(store)?);
        let provenance = &metrics.provenance;
        let places = nearby.iter().cloned().chain(Store::open(&provenance.dataset).ok());
        let mut datasets =
            places.filter_map(|own| Dataset::at(&own, provenance.dataset_version).ok());
        let dataset = datasets.find(|own| provenance.is_from(own));
        Ok(Self { metrics, forecasts, dataset })
    }

    fn runs(&self) -> impl Iterator<Item = &RunEntry> {
        let names = self.metrics.provenance.runs.iter();
        names.filter_map(|name| self.dataset.as_ref()?.manifest.run(name))
    }

    fn test(&self, predictor: &str) -> Option<f64> {
        self.metrics.test.get(predictor).map(|score| score.mape)
    }

    /// The model against each baseline, in one sentence.
    fn answer(&self) -> Markup {
        let (own, [_, mape]) = (self.metrics.kind.name(), self.metrics.mapes());
        let against = |name: &str| {
            let other = self.test(name).filter(|_| name != own)?;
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
                "On " (self.metrics.provenance.subject()) ", " (own) " is off by "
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
        errors.iter_mut().for_each(|own| own.0 = own.0.replace("_offline", ", not tuned online"));
        html! {
            (bars(&errors, "test MAPE (%)").figure("Lower is better."))
            @for ((name, number), points) in self.forecasts.jobs.iter().take(timelines) {
                @let run = self.runs().find(|run| run.name == *name);
                @let job = run.and_then(|run| run.jobs.iter().find(|job| job.job == *number));
                h3 { "Predicted and actual, run " (name) }
                @let source = self.dataset.as_ref().zip(run).zip(job);
                (timeline(points, source.map(|((dataset, run), job)| (dataset, run, job))))
            }
            @if self.forecasts.jobs.len() > timelines {
                p { "Runs in predictions.parquet alone: " (self.forecasts.jobs.len() - timelines) }
            }
            h3 { "Errors and training" }
            div.row { (self.forecasts.by_rank()) (self.by_horizon()) (self.training()) }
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

    fn by_horizon(&self) -> Markup {
        let own = self.metrics.kind.name();
        let names = [own].into_iter().chain(BASELINES.into_iter().filter(|name| *name != own));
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
                epochs.iter().map(|own| (own.epoch as f64, value(own))),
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
        let known = self.forecasts.jobs.keys().find_map(|(name, number)| {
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
        @for model in models { (model.answer()) }
        table {
            tr {
                th { "Test MAPE (%)" } th { "model" }
                @for name in BASELINES { th { (name) } }
                th { "inside the 90 % interval (%)" }
            }
            @for model in models {
                tr {
                    td { (model.metrics.provenance.subject()) }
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
            h2 { (model.metrics.provenance.subject()) }
            (model.section((MAX_TIMELINES / models.len()).max(1)))
        }
    };
    page("Forecasts of iteration times", &body)
}
