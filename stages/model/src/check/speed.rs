//! Timing a network on a device, at the sizes of the paper. `kit/peer.py` has the same ones.

use std::time::{Duration, Instant};

use serde::Serialize;
use smart_core::{Error, ErrorKind};
use smart_learner::{Config, Kind, Precision, RankGroups, RegionUse, Step};

use super::bench::{Bench, LLM_LAYERS};
use super::job::SyntheticJob;
use crate::batching::Batching;

/// A CPU would take minutes for those of a GPU.
const GPU_WINDOWS: usize = 16;
const CPU_WINDOWS: usize = 2;
/// Calls are repeated until either of these is reached.
const REPEATS: usize = 21;
const ENOUGH: Duration = Duration::from_secs(1);

/// A network to time.
pub struct Work {
    /// Its kind, and what sets it apart.
    pub name: String,
    config: Config,
}

/// Every kind, SMART first.
pub fn works() -> Vec<Work> {
    let usual = Config { llm_layers: LLM_LAYERS, t_in_llm: 8, ..Config::default() };
    let work = |remark: &str, config: Config| Work {
        name: format!("{}{remark}", config.kind.name()),
        config,
    };
    let each = Config { rank_groups: RankGroups::Each, ..usual.clone() };
    let mut works = vec![work(", each", each.clone()), work(", auto", usual.clone())];
    works.push(work(", auto", Config { kind: Kind::Llm, ..usual.clone() }));
    works.extend(
        [Kind::Gnn, Kind::Dcrnn, Kind::Lstm, Kind::Mlp]
            .map(|kind| work("", Config { kind, ..usual.clone() })),
    );
    works.push(work(", each, bf16", Config { llm_precision: Precision::Bf16, ..each }));
    works
}

/// Medians, from plain numbers on the host to the result on the host.
#[derive(Debug, Serialize)]
pub struct Timing {
    /// The work's.
    pub name: String,
    /// Its `model.kind`.
    pub kind: Kind,
    /// Whether every loss and forecast was.
    pub is_finite: bool,
    /// The windows of a training step.
    pub batch: usize,
    /// A training step over its windows, each of 36 ranks on 252 ports.
    pub window_seconds: f64,
    /// The same with 512 ranks on 3,960 ports. None where a CPU would take minutes.
    pub large_window_seconds: Option<f64>,
    /// One forecast for 512 ranks on 3,960 ports.
    pub forecast_seconds: f64,
    /// The first calls, in which a GPU compiles and tunes its kernels.
    pub first_seconds: f64,
}

impl Bench {
    /// None if the device lacks something optional.
    pub fn time(&self, work: &Work) -> Result<Option<Timing>, Error> {
        let config = &work.config;
        let mut learner = match self
            .learner(self.spec(config.clone(), RegionUse::None), Batching::Cache)
        {
            Err(error)
                if error.kind == ErrorKind::Unfit && config.llm_precision == Precision::Bf16 =>
            {
                return Ok(None);
            }
            other => other?,
        };
        let is_real = self.gpu.as_ref().is_some_and(|gpu| !gpu.is_emulated);
        let batch = if is_real { GPU_WINDOWS } else { CPU_WINDOWS };

        let examples = SyntheticJob::SMALL.examples(config, batch);
        let step = Step { rate: 1e-5, decay: 0.01, clip: 5.0, all_reduce: None };
        let mut is_finite = true;
        // The first step makes the moments, with other kernels than those that update them.
        let steps = timed(2, || is_finite &= learner.step(&examples, &step).is_finite());
        let mut large_steps = None;
        if is_real || config.rank_groups != RankGroups::Each {
            let examples = SyntheticJob::LARGE.examples(config, batch);
            large_steps =
                Some(timed(1, || is_finite &= learner.step(&examples, &step).is_finite()));
        }
        let examples = SyntheticJob::LARGE.examples(config, 1);
        let forecasts = timed(1, || {
            is_finite &= learner.predict(&examples).concat().concat().iter().all(|x| x.is_finite());
        });
        Ok(Some(Timing {
            name: work.name.clone(),
            kind: config.kind,
            is_finite,
            batch,
            window_seconds: steps.median / batch as f64,
            large_window_seconds: large_steps.map(|steps| steps.median / batch as f64),
            forecast_seconds: forecasts.median,
            first_seconds: steps.first
                + large_steps.map_or(0.0, |steps| steps.first)
                + forecasts.first,
        }))
    }
}

#[derive(Clone, Copy)]
struct Seconds {
    /// Of the calls that warm up, together.
    first: f64,
    median: f64,
}

fn timed(warm_ups: usize, mut work: impl FnMut()) -> Seconds {
    let mut once = || {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    let first = (0..warm_ups).map(|_| once()).sum();
    let start = Instant::now();
    let mut all = vec![once()];
    while all.len() < REPEATS && start.elapsed() < ENOUGH {
        all.push(once());
    }
    all.sort_by(f64::total_cmp);
    Seconds { first, median: all[all.len() / 2] }
}
