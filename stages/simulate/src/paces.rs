//! The jobs' paces in each phase, as far as the samples show them.

use std::collections::BTreeMap;

use smart_core::statistics::{long_run_margin, mean};
use smart_core::{JobId, Nanos, Pace};
use smart_ingest::Application;

use crate::levels::Levels;
use crate::sample::{Cost, MUCH_SLOWER, Phase, Sample};

/// A phase is measured once its slowest job has done so many iterations in it, and its fastest so many.
const FEWEST_OF_SLOWEST: usize = 3;
const FEWEST_OF_FASTEST: usize = 8;
/// Replayed pieces differ, so it takes so many to show by how much.
const FEWEST_PIECES: usize = 3;
/// After n iterations, this share over n is added to a margin. A few iterations may agree by chance,
/// and sampling would stop just then.
pub(crate) const LUCK: f64 = 0.2;

/// The paces of one phase.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    /// In the order of the phase's jobs.
    pub(crate) paces: Vec<Pace>,
    /// The simulated time that they rest on.
    pub(crate) span_ns: Nanos,
    /// A margin that is added to theirs.
    pub(crate) floor: f64,
}

impl Measured {
    /// The margin of one of the paces.
    pub(crate) fn margin(&self, at: usize) -> f64 {
        self.paces[at].margin().hypot(self.floor)
    }
}

/// What a phase's windows hold.
#[derive(Default)]
struct Seen {
    /// By job, the numbers and the durations of its iterations.
    iterations: Vec<Vec<(usize, Nanos)>>,
    /// By job, the length of each cycle, and the iterations that the job did in it.
    cycles: Vec<Vec<(Nanos, f64)>>,
}

pub(crate) struct Paces<'a> {
    pub(crate) applications: &'a [Application],
    pub(crate) levels: &'a Levels<'a>,
    pub(crate) measured: BTreeMap<Phase, Measured>,
    /// What earlier runs have measured.
    pub(crate) past: BTreeMap<Phase, Measured>,
    /// By phase, the simulated time in its windows, also if that is too little to measure it.
    pub(crate) seen_ns: BTreeMap<Phase, Nanos>,
    /// By job, the mean of any iterations that it has done.
    rough_ns: BTreeMap<JobId, Nanos>,
    /// What the samples that began in a phase have cost, and how far they came.
    costs: BTreeMap<Phase, (Cost, Nanos)>,
}

impl<'a> Paces<'a> {
    pub(crate) fn of(
        applications: &'a [Application],
        levels: &'a Levels<'a>,
        samples: &[&Sample],
    ) -> Self {
        let (measured, past, seen_ns, rough_ns, costs) = Default::default();
        let mut paces = Self { applications, levels, measured, past, seen_ns, rough_ns, costs };
        let mut seen = BTreeMap::<Phase, Seen>::new();
        for sample in samples {
            paces.add_rough(sample);
            for window in sample.windows() {
                let all = seen.entry(window.phase.clone()).or_default();
                all.iterations.resize(window.iterations.len(), Vec::new());
                all.cycles.resize(window.iterations.len(), Vec::new());
                for (at, numbers) in window.iterations.into_iter().enumerate() {
                    let track = &sample.jobs[&window.phase.jobs[at]];
                    all.iterations[at].extend(numbers.map(|it| (it, track.duration_ns(it))));
                    for bounds_ns in window.cycles_ns.windows(2) {
                        let [from, to] = [0, 1].map(|end| track.progress(bounds_ns[end]));
                        let done = from.zip(to).map(|(from, to)| to - from);
                        all.cycles[at].extend(done.map(|done| (bounds_ns[1] - bounds_ns[0], done)));
                    }
                }
            }
        }
        for (phase, seen) in seen {
            let span_ns = mean(seen.iterations.iter().map(|job| job.iter().map(|it| it.1).sum()));
            paces
                .measured
                .extend(paces.measure(&phase, &seen, span_ns).map(|it| (phase.clone(), it)));
            paces.seen_ns.insert(phase, span_ns);
        }
        paces
    }

    fn add_rough(&mut self, sample: &Sample) {
        for (&job, track) in sample.jobs.iter().filter(|(_, track)| track.clock_ns() > 0.0) {
            self.rough_ns.entry(job).or_insert(track.clock_ns() / track.ends_ns.len() as f64);
        }
        if let Some(span) = sample.spans.first().filter(|_| sample.clock_ns() > 0.0) {
            let phase = Phase { jobs: sample.jobs.keys().copied().collect(), level: span.level };
            let (cost, simulated_ns) = self.costs.entry(phase).or_default();
            cost.cpu_s += sample.cost.cpu_s;
            cost.wall_s += sample.cost.wall_s;
            *simulated_ns += sample.clock_ns();
        }
    }

    pub(crate) fn application(&self, job: JobId) -> &'a Application {
        &self.applications[self.index(job)]
    }

    /// A job's position among the applications.
    pub(crate) fn index(&self, job: JobId) -> usize {
        self.applications.partition_point(|other| other.job < job)
    }

    fn measure(&self, phase: &Phase, seen: &Seen, span_ns: Nanos) -> Option<Measured> {
        let counts = || seen.iterations.iter().map(Vec::len);
        let (fewest, most) = (counts().min()?, counts().max()?);
        let is_enough = fewest >= FEWEST_OF_SLOWEST
            && most >= FEWEST_OF_FASTEST
            && (seen.cycles[0].len() >= FEWEST_PIECES || self.levels.is_constant(phase.level));
        let mut paces = Vec::new();
        for ((&job, iterations), cycles) in
            phase.jobs.iter().zip(&seen.iterations).zip(&seen.cycles)
        {
            let application =
                Some(self.application(job)).filter(|it| is_enough && !it.is_growing)?;
            let pace = over_whole_periods(iterations, application.period)?;
            let has_cycles = cycles.len() >= FEWEST_PIECES
                && iterations.len() >= MUCH_SLOWER * application.period * cycles.len();
            paces.push(if has_cycles { over_cycles(cycles) } else { pace });
        }
        Some(Measured { paces, span_ns, floor: LUCK / most as f64 })
    }

    /// The better known of a phase's own paces and those of earlier runs.
    pub(crate) fn best(&self, phase: &Phase) -> Option<&Measured> {
        let widest =
            |it: &&Measured| (0..it.paces.len()).map(|at| it.margin(at)).fold(0.0, f64::max);
        let both = [&self.measured, &self.past].into_iter().filter_map(|all| all.get(phase));
        both.min_by(|a, b| widest(a).total_cmp(&widest(b)))
    }

    /// The paces of a phase's jobs. If it has not been measured, they are those of the likest phase
    /// that has. None if some job has not finished any iteration.
    pub(crate) fn paces_ns(&self, phase: &Phase) -> Option<Vec<Nanos>> {
        if let Some(measured) = self.best(phase) {
            return Some(measured.paces.iter().map(|pace| pace.mean_ns).collect());
        }
        let mut paces_ns = Vec::new();
        for job in &phase.jobs {
            let with_job = self.measured.iter().filter(|(other, _)| other.jobs.contains(job));
            paces_ns.push(match with_job.min_by_key(|(other, _)| distance(phase, other)) {
                Some((other, measured)) => {
                    measured.paces[other.jobs.partition_point(|it| it < job)].mean_ns
                }
                None => *self.rough_ns.get(job)?,
            });
        }
        Some(paces_ns)
    }

    /// About how much simulated time it takes to measure a phase whose jobs have those paces.
    pub(crate) fn least_span_ns(&self, phase: &Phase, paces_ns: &[Nanos]) -> Nanos {
        let fastest_ns = paces_ns.iter().copied().fold(f64::INFINITY, f64::min);
        let mut span_ns = FEWEST_OF_FASTEST as f64 * fastest_ns;
        for (&job, pace_ns) in phase.jobs.iter().zip(paces_ns) {
            let iterations = self.application(job).period.max(FEWEST_OF_SLOWEST);
            span_ns = span_ns.max(iterations as f64 * pace_ns);
        }
        span_ns.max(FEWEST_PIECES as f64 * self.levels.longest_burst_ns(phase.level))
    }

    /// What it costs to simulate `span_ns` of a phase, by the samples of the likest one.
    pub(crate) fn cost(&self, phase: &Phase, span_ns: Nanos) -> Cost {
        let likest = self.costs.iter().min_by_key(|(other, _)| distance(phase, other));
        let (cost, simulated_ns) = likest.map_or((Cost::default(), 1.0), |(_, found)| *found);
        let share = span_ns / simulated_ns;
        Cost { cpu_s: share * cost.cpu_s, wall_s: share * cost.wall_s }
    }
}

/// In how many jobs two phases differ, and whether their levels do.
fn distance(a: &Phase, b: &Phase) -> (usize, bool) {
    let shared = a.jobs.iter().filter(|job| b.jobs.binary_search(job).is_ok()).count();
    (a.jobs.len() + b.jobs.len() - 2 * shared, a.level != b.level)
}

/// The pace of numbered iterations of which every `period`th is longer. Those get their due share,
/// wherever the samples have stopped. None until there is one of them.
fn over_whole_periods(iterations: &[(usize, Nanos)], period: usize) -> Option<Pace> {
    let is_long = |number: usize| period > 1 && number.is_multiple_of(period);
    let mean_of =
        |long: bool| mean(iterations.iter().filter(|it| is_long(it.0) == long).map(|it| it.1));
    let surplus_ns = if period > 1 { mean_of(true) - mean_of(false) } else { 0.0 };
    let mut evened_ns = Vec::new();
    for &(number, ns) in iterations {
        let own_ns = if is_long(number) { surplus_ns } else { 0.0 };
        evened_ns.push(ns - own_ns + surplus_ns / period as f64);
    }
    Some(Pace::of(&evened_ns)).filter(|pace| pace.mean_ns > 0.0)
}

/// The pace of a job that does many iterations in each cycle of the traffic around it. What every cycle
/// repeats is no noise, so only the differences between the cycles count as that.
fn over_cycles(cycles: &[(Nanos, f64)]) -> Pace {
    let iterations: f64 = cycles.iter().map(|cycle| cycle.1).sum();
    let mean_ns = cycles.iter().map(|cycle| cycle.0).sum::<Nanos>() / iterations;
    let surplus = Vec::from_iter(cycles.iter().map(|(ns, done)| ns / mean_ns - done));
    let noise = long_run_margin(&surplus) * (cycles.len() as f64 / iterations).sqrt();
    Pace { mean_ns, noise, iterations: (iterations as usize).max(1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_periodic_jobs_pace_is_the_same_wherever_its_sample_stops() {
        for count in 2..40 {
            let duration_ns = |number: usize| if number.is_multiple_of(10) { 20.0 } else { 10.0 };
            let iterations = Vec::from_iter((1..count).map(|number| (number, duration_ns(number))));
            let pace = over_whole_periods(&iterations, 10);
            assert_eq!(pace.map(|pace| pace.mean_ns), (count > 10).then_some(11.0), "{count}");
        }
    }
}
