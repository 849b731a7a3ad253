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
const BASELINE_WORDS: [&str; 3] =
    ["a linear model", "taking the recent mean", "repeating the last time"];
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

    /// How good the model is, in words that need no manual.
    fn answer(&self, is_one_of_several: bool) -> Markup {
        let (kind, [_, mape]) = (self.metrics.kind.name(), self.metrics.mapes());
        let against = |(name, words): (&str, &str)| {
            let other = self.test(name).filter(|_| name != kind)?;
            let verdict = match 1.0 - mape / other {
                gain if gain > LEVEL => "better than",
                gain if gain < -LEVEL => "worse than",
                _ => "level with",
            };
            Some(format!("{verdict} {words} ({} %)", percent(Some(other))))
        };
        let mut comparisons =
            Vec::from_iter(BASELINES.into_iter().zip(BASELINE_WORDS).rev().filter_map(against));
        if let [_, .., last] = &mut comparisons[..] {
            last.insert_str(0, "and ");
        }
        html! {
            p.answer {
                "The next iteration time of " (self.metrics.provenance.subject()) " can be forecast to within "
                strong { (percent(Some(mape))) " %" } " on average, by " (in_words(kind))
                @if is_one_of_several { " (" (self.name()) ")" }
                ". That is " (comparisons.join(", ")) "."
            }
        }
    }

    /// Its parts, each with a title.
    fn parts(&self, timelines: usize) -> Vec<(String, Markup)> {
        let subject = self.metrics.provenance.subject();
        let mut parts = Vec::new();
        for ((run, _), timeline) in self.timelines.iter().take(timelines) {
            parts.push((format!("Predicted and actual, run {run}"), timeline.draw(&subject, run)));
            if let Some(explained) = &timeline.explained {
                parts.push((
                    format!("When it was slow, and why, run {run}"),
                    explained.section(&html! {}),
                ));
            }
            if let Some(test) = timeline.backtest.as_ref().filter(|test| !test.cuts.is_empty()) {
                parts.push((
                    format!("How early its end was known, run {run}"),
                    ends::draw(test, &subject),
                ));
            }
        }
        let errors = html! {
            div.row { (self.by_rank()) (self.by_horizon()) (self.training()) }
            @if self.timelines.len() > timelines {
                p { "Runs in predictions.parquet alone: " (self.timelines.len() - timelines) }
            }
        };
        parts.push(("Errors and training".to_owned(), errors));
        parts.extend(self.communication().map(|markup| ("Communication".to_owned(), markup)));
        parts.push(("Input warnings".to_owned(), self.warnings()));
        parts.push(("Provenance".to_owned(), self.provenance()));
        parts
    }

    fn errors(&self) -> Markup {
        let mut errors = Vec::from_iter(
            self.metrics.test.iter().map(|(name, score)| (name.clone(), score.mape)),
        );
        errors.sort_by_key(|(name, _)| !name.starts_with(self.metrics.settings.model.kind.name()));
        errors
            .iter_mut()
            .for_each(|(name, _)| *name = name.replace("_offline", ", not tuned online"));
        bars(&errors, "test MAPE (%)").figure(&self.title("Test errors"), "Lower is better.")
    }

    fn title(&self, what: &str) -> String {
        format!("{what} on {}", self.metrics.provenance.subject())
    }

    fn warnings(&self) -> Markup {
        let warnings = Vec::from_iter(self.runs().flat_map(|run| &run.warnings));
        html! {
            @if self.dataset.is_none() {
                p { "The dataset was not found, so its warnings and the network are not shown." }
            } @else if warnings.is_empty() {
                p { "None." }
            }
            ul { @for warning in warnings.iter().take(100) { li { (warning) } } }
        }
    }

    fn provenance(&self) -> Markup {
        let Metrics { provenance, settings, .. } = &self.metrics;
        html! {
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
        chart.draw().figure(&self.title("Error by rank"), "Each forecast is one iteration ahead.")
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
            .figure(&self.title("Error by horizon"), "The horizon is how far ahead a forecast is.")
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
        let caption = "The epoch with the least validation error is kept.";
        html! { @if !epochs.is_empty() { (chart.draw().figure(&self.title("Training"), caption)) } }
    }

    fn communication(&self) -> Option<Markup> {
        let known = self.timelines.keys().find_map(|(name, number)| {
            let run = self.runs().find(|run| run.name == *name)?;
            run.communication_of(run.jobs.iter().find(|job| job.job == *number)?)
        });
        let description = self.metrics.provenance.communication.as_ref()?;
        Some(html! {
            p { (description) }
            @if let Some(summary) = known.filter(|summary| !summary.patterns.is_empty()) {
                @let shares = summary.patterns.iter().take(12);
                @let shares = shares.map(|(name, share)| (name.clone(), 100.0 * share));
                @let caption = format!("Recorded on {} ranks.", summary.ranks);
                (bars(&Vec::from_iter(shares), "share of the bytes (%)").figure(&self.title("Communication patterns"), &caption))
            }
        })
    }
}

/// What a kind of model is, for a reader who has not seen its name.
fn in_words(kind: &str) -> &str {
    match kind {
        "smart" => "SMART, a graph network beside GPT-2",
        "auto" => "a blend of a linear model and decision trees",
        "ridge" => BASELINE_WORDS[0],
        "mean" => BASELINE_WORDS[1],
        "last" => BASELINE_WORDS[2],
        "trees" => "decision trees",
        "gnn" => "a graph network",
        "llm" => "a network on GPT-2",
        "lstm" => "an LSTM",
        "dcrnn" => "DCRNN, a recurrent graph network",
        "mlp" => "a small neural network",
        other => other,
    }
}

/// The report on some models.
pub fn models_page(models: &[Results]) -> String {
    let parts =
        Vec::from_iter(models.iter().map(|model| model.parts(timelines_each(models.len()))));
    let heading = |model: &Results| {
        html! { (model.metrics.provenance.subject()) @if models.len() > 1 { ": " (model.name()) } }
    };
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
        nav {
            h2 { "Contents" }
            div.row {
                @for (at, (model, parts)) in models.iter().zip(&parts).enumerate() {
                    div {
                        a href={ "#model-" (at) } { strong { (heading(model)) } }
                        ul { @for (part, (title, _)) in parts.iter().enumerate() {
                            li { a href={ "#part-" (at) "-" (part) } { (title) } }
                        } }
                    }
                }
            }
        }
        @for (at, (model, parts)) in models.iter().zip(&parts).enumerate() {
            h2 id={ "model-" (at) } { (heading(model)) }
            (model.errors())
            @for (part, (title, markup)) in parts.iter().enumerate() {
                h3 id={ "part-" (at) "-" (part) } { (title) }
                (markup)
            }
        }
    };
    page("Forecasts of iteration times", &body)
}
