//! What was skipped, and how far the end times may be off.

use serde::Serialize;
use smart_core::{JobId, NANOS_PER_MILLI, Nanos};
use smart_forecast::ends::Outlook;

use crate::simulation::Simulation;

/// A job that simulates this many iterations beside a skipped one may be far off.
const EXPOSED_ITERATIONS: usize = 2;
/// A smaller drift, in percent of a job's end, is not worth a warning.
const TOLERANCE_PERCENT: f64 = 1.0;

/// A simulation as the server saw it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The durations that it sent.
    pub records: usize,
    /// Its jobs that sent records or asked for forecasts.
    pub jobs: Vec<JobSummary>,
    /// The nodes that asked before their job had sent any record.
    pub nodes_without_records: usize,
    /// The time that could not be made up.
    pub warnings: Vec<String>,
    /// Why a simulator was refused a forecast, if one was. It aborts then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<String>,
}

/// One job.
#[derive(Clone, Debug, Serialize)]
pub struct JobSummary {
    /// Its number, if the run's folder gives it.
    pub job: Option<JobId>,
    /// Its workload, likewise.
    pub workload: Option<String>,
    /// What messages call it.
    pub name: String,
    /// Its size.
    pub nodes: usize,
    /// The iterations that it sent records of.
    pub simulated: usize,
    /// The iterations that were predicted.
    pub skipped: u32,
    /// Whether that is a count of requests, and so too high after rollbacks.
    pub skipped_is_counted: bool,
    /// The time that they were given.
    pub skipped_ns: Nanos,
    /// The iterations that it simulated while another job was skipped and sent no traffic.
    pub exposed: usize,
    /// When it would end in a full run: its end in this one, corrected by the `error`.
    pub full_end_ns: Option<Nanos>,
    /// The likeliest error of its end against a full run, in percent; below zero if early.
    pub error: Option<f64>,
    /// The lower bound of that, for 90 %.
    pub error_low: Option<f64>,
    /// The upper bound.
    pub error_high: Option<f64>,
}

impl Summary {
    pub(crate) fn of(simulation: &mut Simulation) -> Self {
        simulation.catch_up();
        let outlook = Outlook::of(&simulation.jobs);
        let is_seen = |index: &usize| {
            simulation.pools[*index].records() > 0 || simulation.pools[*index].answer.is_some()
        };
        let seen = (0..simulation.pools.len()).filter(is_seen);
        let jobs: Vec<_> = seen.map(|index| JobSummary::of(simulation, &outlook, index)).collect();

        let has_records = |index: usize| simulation.pools[index].records() > 0;
        let clients = || simulation.clients.values();
        let asking = clients().filter(|client| client.answer.is_some());
        Self {
            records: clients().map(|client| client.durations_ns.len()).sum(),
            nodes_without_records: asking
                .filter(|client| !client.pool.is_some_and(has_records))
                .count(),
            warnings: jobs.iter().filter_map(JobSummary::warning).collect(),
            unanswered: None,
            jobs,
        }
    }
}

impl JobSummary {
    fn of(simulation: &Simulation, outlook: &Outlook<'_>, index: usize) -> Self {
        let (pool, job) = (&simulation.pools[index], &simulation.jobs[index]);
        let done = job.timeline.done();
        let others = simulation.jobs.iter().enumerate().filter(|&(at, _)| at != index);
        let exposed =
            others.map(|(_, other)| job.timeline.simulated_beside_skips_of(&other.timeline));
        let exposed = exposed.max().unwrap_or(0);

        // Where a full run would be after as many iterations, and where it would end.
        let full_ns = |iterations: u32| Some(outlook.sum(index, 0..iterations)?.ns);
        let is_hybrid = pool.skipped.iterations > 0 || exposed > 0;
        // A job that ends inside a window asks once more, and CODES adds that answer to its end.
        let ends_inside = job.planned.is_some_and(|planned| {
            done >= planned && simulation.gaps.iter().any(|gap| gap.skipped.contains(&planned))
        });
        let surplus_ns = pool.answer.filter(|_| ends_inside).map_or(0.0, |answer| answer.ns);
        let clock_ns = job.timeline.clock_ns() + surplus_ns;
        let drift_ns = full_ns(done).filter(|_| is_hybrid).map(|ns| clock_ns - ns);
        let end_ns = full_ns(job.planned.unwrap_or(done).max(done));
        let percent = |more_ns: Nanos| Some(100.0 * (drift_ns? + more_ns) / end_ns?);
        // The simulator is chaotic, so the simulated iterations differ from a full run's too.
        let simulated = outlook.sum(index, 0..pool.records() as u32);
        let chance_ns = simulated.map_or(0.0, |sum| sum.high_ns - sum.ns);
        let margins_ns = pool.skipped.margins_ns.map(|both| both.map(|ns| ns.hypot(chance_ns)));

        let (number, workload) = pool.known_as.clone().unzip();
        let name = match &pool.known_as {
            Some((number, workload)) => format!("job {number} ({workload})"),
            None => {
                let first =
                    simulation.clients.iter().find(|(_, client)| client.pool == Some(index));
                format!("the job of node {}", first.map_or(0, |(&id, _)| id))
            }
        };
        Self {
            job: number,
            workload,
            name,
            nodes: job.ranks,
            simulated: pool.records(),
            skipped: pool.skipped.iterations,
            skipped_is_counted: pool.skipped.is_counted,
            skipped_ns: pool.skipped.ns,
            exposed,
            full_end_ns: end_ns.filter(|_| job.planned.is_some()),
            error: percent(0.0).filter(|_| pool.records() > 0),
            error_low: margins_ns.and_then(|[_, longer]| percent(-longer)),
            error_high: margins_ns.and_then(|[shorter, _]| percent(shorter)),
        }
    }

    /// Says so if the job ran too fast beside a skipped one, and no window of its own made that up.
    fn warning(&self) -> Option<String> {
        let error = self.error.filter(|error| error.abs() > TOLERANCE_PERCENT)?;
        let side = if error < 0.0 { "early" } else { "late" };
        let corrected = self.full_end_ns.map_or_else(
            || "The run's config and allocation would let the server make that up".to_owned(),
            |ns| format!("In a full run it would end at about {:.3} ms", ns / NANOS_PER_MILLI),
        );
        (self.exposed >= EXPOSED_ITERATIONS).then(|| {
            format!(
                "{} simulated {} iterations while another job was skipped and sent no traffic, \
                 which ends it about {:.0} % {side}. {corrected}",
                self.name,
                self.exposed,
                error.abs()
            )
        })
    }
}
