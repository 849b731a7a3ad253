//! How alike the placements of one job in two runs are.

use std::collections::BTreeMap;

use smart_core::statistics::mean;
use smart_core::{JobId, Setup, TerminalId};

/// Placements count as equally like the job's own up to twice the least distance, plus this.
const LEVEL: f64 = 0.05;

/// For routers and then for groups: the share of a job's ranks that share one with the next rank, and
/// the share of a rank's neighbours there that belong to other jobs.
#[derive(Clone, Copy)]
pub(crate) struct Outline([[f64; 2]; 2]);

impl Outline {
    /// None unless the setup has the job's terminals and a Dragonfly's sizes.
    pub(crate) fn of(job: JobId, setup: &Setup) -> Option<Self> {
        let own = &setup.job(job).filter(|line| line.terminals.len() > 1)?.terminals;
        let on_router = setup.number("num_cns_per_router")?;
        let sizes = [on_router, on_router * setup.number("num_routers")?];
        Some(Self(sizes.map(|size| {
            let unit = |terminal: &TerminalId| (f64::from(terminal.0) / size) as u32;
            // By unit, the ranks of all jobs, and those of the others.
            let mut counts = BTreeMap::<u32, [f64; 2]>::new();
            for line in &setup.jobs {
                for terminal in &line.terminals {
                    let [all, others] = counts.entry(unit(terminal)).or_default();
                    (*all, *others) = (*all + 1.0, *others + f64::from(line.job != job));
                }
            }
            let together = own.windows(2).map(|two| f64::from(unit(&two[0]) == unit(&two[1])));
            let strangers =
                own.iter().map(|it| counts[&unit(it)]).map(|[all, others]| others / all);
            [mean(together), mean(strangers)]
        })))
    }

    fn distance(self, other: Self) -> f64 {
        let both = self.0.as_flattened().iter().zip(other.0.as_flattened());
        both.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
    }
}

/// Keeps those of some runs whose placements are most like one's `own`. Where that is not known, they
/// all stay.
pub(crate) fn keep_similar<T>(
    runs: &mut Vec<T>,
    own: Option<Outline>,
    of: impl Fn(&T) -> Option<Outline>,
) {
    let distance = |run: &T| Some(own?.distance(of(run)?));
    if let Some(least) = runs.iter().filter_map(distance).reduce(f64::min) {
        runs.retain(|run| distance(run).is_some_and(|distance| distance <= 2.0 * least + LEVEL));
    }
}
