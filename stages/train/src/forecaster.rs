//! From a job's past to the network's examples, and from those to forecasts.

use std::ops::Range;
use std::sync::Arc;

use smart_dataset::{Nanos, Store};
use smart_model::{Config, Dropout, Example, Group, Learner, RankGroups, RegionGraph, Step, View};

use crate::groups::group;
use crate::history::median;
use crate::linear::Linear;
use crate::ports::{Cache, Machine};
use crate::regions::{JobRegions, RegionSource};
use crate::scaler::{Aggregates, Scaler};
use crate::series::{Series, before};
use crate::{Context, Error, Settings};

/// The most groups in one example. A job with more is cut into blocks of ranks.
const BLOCK_GROUPS: usize = 16;
/// Windows that are held as examples at once while forecasting.
const FORECAST_BATCH: usize = 64;
/// No addition moves a forecast by more than this factor's log.
const MAX_ADDITION: f64 = 3.0;

/// A job with everything that a model reads of it.
pub(crate) struct Job<'a> {
    pub(crate) series: Series<'a>,
    /// Standardised.
    pub(crate) aggregates: Option<Aggregates>,
    machine: Option<Machine>,
    pub(crate) regions: Option<JobRegions>,
    blocks: Vec<(Range<usize>, Option<Arc<View>>)>,
    groups: RankGroups,
}

impl<'a> Job<'a> {
    pub(crate) fn load(
        store: &Store,
        series: Series<'a>,
        config: &Config,
        scaler: Option<&Scaler>,
        regions: Option<RegionSource<'_>>,
    ) -> Result<Self, Error> {
        let standardised = |scaler: &Scaler| {
            let mut aggregates = Aggregates::load(store, &series, &scaler.counters)?;
            scaler.standardise(&series, &mut aggregates);
            Ok::<_, Error>(aggregates)
        };
        let aggregates = scaler.map(standardised).transpose()?;
        let machine =
            config.kind.needs_ports().then(|| Machine::load(store, &series)).transpose()?;
        let fit = |(source, (machine, scaler)): (RegionSource<'_>, (_, &Scaler))| {
            source.regions(store, (&series, machine), &scaler.counters)
        };
        let regions = regions.zip(machine.as_ref().zip(scaler)).map(fit).transpose()?;
        let coarse = regions.as_ref().zip(machine.as_ref()).map(|(own, machine)| {
            Arc::new(RegionGraph::new(&machine.graph, own.regions.of_port.clone()))
        });
        let ranks = series.ranks();
        let (count, groups) = match config.rank_groups {
            _ if !config.kind.has_language() => (1, RankGroups::Count(1)),
            RankGroups::Auto => (1, RankGroups::Auto),
            RankGroups::Count(most) if most < ranks => {
                let count = most.div_ceil(BLOCK_GROUPS);
                (count, RankGroups::Count(most / count))
            }
            _ => (ranks.div_ceil(BLOCK_GROUPS), RankGroups::Each),
        };
        let block = |at: usize| {
            let own = at * ranks / count..(at + 1) * ranks / count;
            let view = |m: &Machine| {
                let view = View::new(Arc::clone(&m.graph), m.ports[own.clone()].to_vec());
                Arc::new(view.with_regions(coarse.clone()))
            };
            (own.clone(), machine.as_ref().map(view))
        };
        Ok(Self {
            blocks: (0..count).map(block).collect(),
            series,
            aggregates,
            machine,
            regions,
            groups,
        })
    }

    /// Whether sampling reached the newest window before `origin`. It is moot without ports.
    pub(crate) fn covers(&self, origin: usize) -> bool {
        self.aggregates.as_ref().is_none_or(|aggregates| aggregates.covers(origin - 1))
    }
}

/// A forecast from one origin, in logs, as `[rank][horizon]`.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) origin: usize,
    /// From the history alone.
    start: Vec<f64>,
    /// What the roll-ups add, and then what each branch adds.
    additions: Vec<Vec<f64>>,
}

impl Parts {
    /// The linear predictor's parts alone.
    pub(crate) fn linear(linear: &Linear, job: &Job<'_>, config: &Config, origin: usize) -> Self {
        let [start, network] = linear.forecast(job, config, origin);
        Self { origin, start, additions: vec![network] }
    }

    /// By rank, the duration `ahead` of the origin. Additions beyond `weights` are left out.
    pub(crate) fn durations(
        &self,
        weights: &[f64],
        ranks: usize,
        ahead: usize,
    ) -> impl Iterator<Item = Nanos> {
        (ahead..self.start.len())
            .step_by(self.start.len() / ranks)
            .map(move |at| self.log(weights, at).exp())
    }

    /// The mean relative error over the iterations before `known`.
    pub(crate) fn error(&self, weights: &[f64], series: &Series<'_>, known: usize) -> f64 {
        let steps = (self.start.len() / series.ranks()).min(known - self.origin);
        let errors = (0..steps).flat_map(|ahead| {
            let forecasts = self.durations(weights, series.ranks(), ahead);
            forecasts
                .zip(series.durations(self.origin + ahead))
                .map(|(own, actual)| (own / actual - 1.0).abs())
        });
        errors.sum::<f64>() / (steps * series.ranks()) as f64
    }

    fn log(&self, weights: &[f64], at: usize) -> f64 {
        let additions =
            self.additions.iter().zip(weights).map(|(addition, weight)| addition[at] * weight);
        self.start[at] + additions.sum::<f64>().clamp(-MAX_ADDITION, MAX_ADDITION)
    }
}

/// A window to learn from.
pub(crate) struct Lesson<'a> {
    pub(crate) job: &'a Job<'a>,
    /// The linear forecast, whose error the network is to explain.
    pub(crate) parts: Parts,
    /// The first position that must stay unseen.
    pub(crate) known: usize,
    pub(crate) dropout: Option<Dropout>,
}

/// A model at work on one process.
pub(crate) struct Forecaster<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) context: Context<'a>,
    pub(crate) scaler: Option<&'a Scaler>,
    pub(crate) linear: Linear,
    pub(crate) learner: Option<Box<dyn Learner>>,
    pub(crate) cache: Cache,
}

impl Forecaster<'_> {
    /// The forecasts from `origins`. Each process computes a share, and all get all.
    pub(crate) fn forecast(
        &mut self,
        job: &Job<'_>,
        origins: Range<usize>,
    ) -> Result<Vec<Parts>, Error> {
        let (config, context) = (&self.settings.model, self.context);
        let mut all: Vec<Parts> =
            origins.map(|origin| Parts::linear(&self.linear, job, config, origin)).collect();
        let (branches, size) = (config.kind.branches(), job.series.ranks() * config.horizon);
        if self.learner.is_none() {
            return Ok(all);
        }
        // `[origin][branch][rank][horizon]`.
        let mut outputs = vec![0.0; all.len() * branches.len() * size];
        let own: Vec<usize> = context.share(all.len()).collect();
        for batch in own.chunks(FORECAST_BATCH.div_ceil(job.blocks.len())) {
            let examples: Result<Vec<_>, _> =
                batch.iter().map(|&at| self.examples(job, all[at].origin)).collect();
            let examples: Vec<Example> = examples?.into_iter().flatten().collect();
            let forecasts = self.learner.iter_mut().flat_map(|learner| learner.predict(&examples));
            let places =
                batch.iter().flat_map(|at| job.blocks.iter().map(move |block| (at, block.0.start)));
            for ((at, rank), forecast) in places.zip(forecasts) {
                for (branch, values) in forecast.iter().enumerate() {
                    let first = (at * branches.len() + branch) * size + rank * config.horizon;
                    outputs[first..first + values.len()].copy_from_slice(values);
                }
            }
        }
        context.processes.all_reduce(&mut outputs);
        if !outputs.iter().all(|output| output.is_finite()) {
            return Err(Error::Diverged(format!(
                "in the forecasts for run {}",
                job.series.run.name
            )));
        }
        for (parts, outputs) in all.iter_mut().zip(outputs.chunks(branches.len() * size)) {
            for (name, values) in branches.iter().zip(outputs.chunks(size)) {
                // A branch that reads ports has nothing to say without them.
                let speaks = job.covers(parts.origin) || ["language", "lstm"].contains(name);
                parts
                    .additions
                    .push(values.iter().map(|&v| if speaks { v.into() } else { 0.0 }).collect());
            }
        }
        Ok(all)
    }

    /// One optimiser step on this process's lessons, of `batch` in all. `mix` is the weight of the
    /// roll-ups. Returns the loss over all processes, or NaN.
    pub(crate) fn learn(
        &mut self,
        lessons: &[Lesson<'_>],
        batch: usize,
        mix: f64,
        rate: f64,
    ) -> Result<f64, Error> {
        let (horizon, mut examples) = (self.settings.model.horizon, Vec::new());
        for &Lesson { job, ref parts, known, dropout } in lessons {
            let steps = horizon.min(known - parts.origin);
            let weight = 1.0 / (batch * job.series.ranks() * steps) as f32;
            let target = |at: usize| match at % horizon {
                ahead if ahead >= steps => (0.0, 0.0),
                ahead => {
                    let actual = job.series.durations(parts.origin + ahead)[at / horizon];
                    ((actual.ln() - parts.log(&[mix], at)) as f32, weight)
                }
            };
            for (example, (ranks, _)) in
                self.examples(job, parts.origin)?.into_iter().zip(&job.blocks)
            {
                let targets = (ranks.start * horizon..ranks.end * horizon).map(target).collect();
                examples.push(Example { targets, dropout, ..example });
            }
        }
        let (train, processes) = (&self.settings.train, self.context.processes);
        let all_reduce = |values: &mut [f32]| processes.all_reduce(values);
        let step = Step {
            rate,
            decay: train.weight_decay as f32,
            clip: train.clip as f32,
            all_reduce: if processes.count() > 1 { Some(&all_reduce) } else { None },
        };
        Ok(self.learner.as_mut().map_or(0.0, |learner| learner.step(&examples, &step).into()))
    }

    /// The port features that a forecast from `origin` sees, from the cache or else the store.
    pub(crate) fn load(&mut self, job: &Job<'_>, origin: usize) -> Result<Vec<Arc<[f32]>>, Error> {
        let Some((machine, scaler)) = job.machine.as_ref().zip(self.scaler) else {
            return Ok(Vec::new());
        };
        let positions = before(origin, self.settings.model.t_in_gnn);
        positions.map(|at| self.cache.window((&job.series, machine), scaler, at)).collect()
    }

    /// One example for each block of ranks.
    fn examples(&mut self, job: &Job<'_>, origin: usize) -> Result<Vec<Example>, Error> {
        let (config, series, spread) = (&self.settings.model, &job.series, self.linear.spread);
        let ports = self.load(job, origin)?;
        let history = self.linear.history(job, config, origin);
        let normalised =
            |logs: &[f64]| logs.iter().map(|log| (log / spread).asinh() as f32).collect::<Vec<_>>();
        let example = |(ranks, view): &(Range<usize>, Option<Arc<View>>)| {
            let logs = |rank| {
                history.deviations(series, rank).zip(&history.levels).map(|(a, b)| a + b).collect()
            };
            let logs: Vec<Vec<f64>> = ranks.clone().map(logs).collect();
            let (centres, group_of) = group(&logs, job.groups);
            let groups = centres
                .iter()
                .map(|logs| Group { series: normalised(logs), statistics: statistics(logs) });
            Example {
                view: view.clone(),
                ports: ports.clone(),
                history: logs.iter().flat_map(|logs| normalised(logs)).collect(),
                groups: groups.collect(),
                group_of,
                ..Example::default()
            }
        };
        Ok(job.blocks.iter().map(example).collect())
    }
}

/// Minimum, maximum and median, in percent of the mean.
fn statistics(logs: &[f64]) -> [u32; 3] {
    let values: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(mean, pick));
    [min, max, median(&values)].map(|value| (100.0 * value / mean).round() as u32)
}
