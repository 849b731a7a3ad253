//! The forecasts of a model and of the cheap baselines on the validation and test iterations.

use std::collections::BTreeMap;

use smart_dataset::tables::predictions::Row;
use smart_dataset::{Nanos, Rank};
use smart_model::Kind;

use crate::forecaster::{Forecaster, Job, Parts};
use crate::intervals::margin;
use crate::metrics::Sample;
use crate::online::{Weighed, tuned};
use crate::series::{Series, splits};
use crate::{Card, Epoch, Error, Metrics, Provenance, Score, Settings, Tuning};

/// Durations that MEAN averages.
const MEAN_WINDOW: usize = 8;

/// By rank, what a kind of model forecasts `ahead` of the origin of `parts`.
pub(crate) fn durations(
    kind: Kind,
    series: &Series<'_>,
    parts: &Parts,
    weights: &[f64],
    ahead: usize,
) -> Vec<Nanos> {
    let recent = match kind {
        Kind::Last => parts.origin - 1..parts.origin,
        Kind::Mean => parts.origin.saturating_sub(MEAN_WINDOW)..parts.origin,
        _ => return parts.durations(weights, series.ranks(), ahead).collect(),
    };
    let mean = |rank| {
        recent.clone().map(|at| series.durations(at)[rank]).sum::<f64>() / recent.len() as f64
    };
    (0..series.ranks()).map(mean).collect()
}

/// Every predictor's forecasts of one iteration from one origin.
struct Case<'a> {
    series: &'a Series<'a>,
    position: usize,
    ahead: usize,
    covered: bool,
    /// `[predictor][rank]`, in the order of [`Scored::names`].
    forecasts: Vec<Vec<Nanos>>,
    margin: f64,
}

impl Case<'_> {
    fn is_test(&self) -> bool {
        self.position >= splits(self.series.len()).1
    }

    /// By rank, a predictor's forecast over the truth.
    fn ratios(&self, predictor: usize) -> impl Iterator<Item = f64> {
        self.forecasts[predictor]
            .iter()
            .zip(self.series.durations(self.position))
            .map(|(own, actual)| own / actual)
    }

    fn log_errors(&self, predictor: usize) -> Vec<f64> {
        self.ratios(predictor).map(|ratio| ratio.ln().abs()).collect()
    }
}

/// The forecasts of every scored iteration.
pub(crate) struct Scored<'a> {
    /// The predictors: the model, the model without online tuning if that is on, and baselines.
    names: Vec<String>,
    cases: Vec<Case<'a>>,
    horizon: usize,
    tuning: Option<Tuning>,
}

impl<'a> Scored<'a> {
    pub(crate) fn new(
        forecaster: &mut Forecaster<'_>,
        jobs: &'a [Job<'a>],
        card: &Card,
    ) -> Result<Self, Error> {
        let Settings { model: config, online, .. } = forecaster.settings;
        let (kind, learns) = (config.kind, !matches!(config.kind, Kind::Last | Kind::Mean));
        let mut tuning = (learns && online.every > 0).then(Tuning::default);
        let baselines = [Kind::Ridge, Kind::Mean, Kind::Last].into_iter();
        let baselines: Vec<Kind> =
            baselines.filter(|&own| own != kind && (learns || own != Kind::Ridge)).collect();
        let mut names = vec![kind.name().to_owned()];
        names.extend(tuning.map(|_| format!("{}_offline", kind.name())));
        names.extend(baselines.iter().map(|kind| kind.name().to_owned()));

        let mut cases = Vec::new();
        for job @ Job { series, .. } in jobs {
            let first = splits(series.len()).0;
            let origins = first + 1 - config.horizon..series.len();
            let fixed = |parts| (parts, card.blend.clone(), card.blend[0]);
            let offline: Vec<Weighed> =
                forecaster.forecast(job, origins.clone())?.into_iter().map(fixed).collect();
            let online = tuning
                .as_mut()
                .map(|t| tuned(forecaster, job, origins.clone(), card, t))
                .transpose()?;
            for ahead in 0..config.horizon {
                let mut errors = Vec::new();
                for position in first..series.len() {
                    let at = position - ahead - origins.start;
                    let variants: Vec<&Weighed> =
                        online.iter().chain([&offline]).map(|all| &all[at]).collect();
                    let own = variants
                        .iter()
                        .map(|(parts, weights, _)| durations(kind, series, parts, weights, ahead));
                    let (parts, _, mix) = variants[0];
                    let cheap = baselines
                        .iter()
                        .map(|&kind| durations(kind, series, parts, &[*mix], ahead));
                    let case = Case {
                        series,
                        position,
                        ahead,
                        covered: job.covers(parts.origin),
                        forecasts: own.chain(cheap).collect(),
                        // The last `ahead` iterations have not happened at the origin.
                        margin: margin(&errors[..errors.len().saturating_sub(ahead)])
                            .unwrap_or(card.first_margins[ahead]),
                    };
                    errors.push(case.log_errors(0));
                    cases.push(case);
                }
            }
        }
        Ok(Self { names, cases, horizon: config.horizon, tuning })
    }

    /// By step of the horizon, the margin of the stored model, from its validation errors.
    pub(crate) fn margins(&self, card: &Card) -> Vec<f64> {
        let offline = usize::from(self.tuning.is_some());
        let of_step = |ahead: usize| {
            let cases = self.cases.iter().filter(|case| case.ahead == ahead && !case.is_test());
            margin(&cases.map(|case| case.log_errors(offline)).collect::<Vec<_>>())
                .unwrap_or(card.first_margins[ahead])
        };
        (0..self.horizon).map(of_step).collect()
    }

    pub(crate) fn metrics(
        &self,
        card: &Card,
        settings: &Settings,
        provenance: Provenance,
        epochs: Vec<Epoch>,
    ) -> Metrics {
        let split = |is_test: bool| self.cases.iter().filter(move |case| case.is_test() == is_test);
        let scores = |is_test: bool| -> BTreeMap<String, Score> {
            let score = |predictor: usize| {
                let samples = split(is_test).map(|case| Sample {
                    run: &case.series.run.name,
                    ahead: case.ahead,
                    covered: case.covered,
                    errors: (
                        case.ratios(predictor).map(|ratio| (ratio - 1.0).abs()).sum(),
                        case.series.ranks(),
                    ),
                });
                Score::of(&samples.collect::<Vec<_>>())
            };
            self.names.iter().enumerate().map(|(at, name)| (name.clone(), score(at))).collect()
        };
        let bounded = split(true).map(|case| (case.log_errors(0), case.margin));
        let inside: Vec<bool> = bounded
            .flat_map(|(errors, margin)| errors.into_iter().map(move |e| e <= margin))
            .collect();
        let additions = std::iter::once(&"aggregates").chain(settings.model.kind.branches());
        let used = additions.zip(&card.blend).skip(usize::from(card.counters.is_empty()));
        Metrics {
            format_version: crate::saved::FORMAT_VERSION,
            kind: settings.model.kind,
            test: scores(true),
            validation: scores(false),
            interval_coverage: inside.iter().filter(|&&is| is).count() as f64 / inside.len() as f64,
            online: self.tuning,
            blend: used.map(|(name, &weight)| ((*name).to_owned(), weight)).collect(),
            epochs,
            provenance,
            settings: settings.clone(),
        }
    }

    pub(crate) fn rows(&self) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for case @ &Case { series, position, .. } in &self.cases {
            let pairs = series.durations(position).iter().zip(&case.forecasts[0]);
            rows.extend((0..).zip(pairs).map(|(rank, (&actual_ns, &predicted_ns))| Row {
                run: &series.run.name,
                job: series.job.job,
                rank: Rank(rank),
                iteration: series.iterations[position],
                horizon: case.ahead as u32 + 1,
                split: if case.is_test() { "test" } else { "validation" },
                actual_ns,
                predicted_ns,
                interval_ns: (predicted_ns / case.margin.exp(), predicted_ns * case.margin.exp()),
                covered: case.covered,
            }));
        }
        rows
    }
}
