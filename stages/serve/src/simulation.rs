//! One simulation as the director shows it: its nodes' records, and the answers that they got.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_core::statistics::mean;
use smart_core::{Error, Nanos};
use smart_forecast::ends::{MAX_JOBS, Outlook, RunningJob, Timeline};

use crate::description::Description;
use crate::pool::{Answer, Pool, within_plan};
use crate::protocol::ClientId;
use crate::schedule::{BATCH, Gap, gaps};

/// Nodes whose first records add up to within this share are taken for one job.
const LOCKSTEP: f64 = 0.01;
/// The iterations that a window of unknown length is taken to have.
const OPEN_WINDOW: u32 = 64;
/// A job that has run too slowly gets at least this share of its window's time.
const LEAST_SHARE: f64 = 0.1;

#[derive(Default)]
pub(crate) struct Client {
    pub(crate) durations_ns: Vec<Nanos>,
    /// Its job's position among the pools. Without a description, its first records decide.
    pub(crate) pool: Option<usize>,
    pub(crate) answer: Option<Answer>,
}

#[derive(Default)]
pub(crate) struct Simulation {
    pub(crate) clients: BTreeMap<ClientId, Client>,
    pub(crate) pools: Vec<Pool>,
    /// By pool.
    pub(crate) jobs: Vec<RunningJob>,
    pub(crate) gaps: Vec<Gap>,
    /// As in its [`Description`].
    pub(crate) is_silent: bool,
    pub(crate) inputs: Option<u64>,
}

/// What a request for a forecast did.
pub(crate) struct Asked {
    pub(crate) ns: Nanos,
    /// Whether it changed anything, so that a restart must repeat it.
    pub(crate) is_news: bool,
}

impl Simulation {
    pub(crate) fn new(description: Description) -> Self {
        let Description { jobs, windows, is_silent, inputs } = description;
        let mut simulation = Self { gaps: gaps(&windows), is_silent, inputs, ..Self::default() };
        for described in jobs {
            let index = simulation.add_pool(described.nodes.len());
            for node in described.nodes {
                simulation.clients.entry(node).or_default().pool = Some(index);
            }
            simulation.jobs[index].planned = described.planned;
            simulation.jobs[index].prior = described.prior;
            simulation.jobs[index].long_iterations = described.long_iterations;
            simulation.pools[index].known_as = Some((described.job, described.workload));
            simulation.pools[index].forecaster = described.forecaster;
        }
        simulation
    }

    fn add_pool(&mut self, ranks: usize) -> usize {
        self.jobs.push(RunningJob::new(Timeline::new(format!("job {}", self.pools.len())), ranks));
        self.pools.push(Pool::default());
        self.pools.len() - 1
    }

    /// Adds some records, and at least one.
    pub(crate) fn add(&mut self, id: ClientId, durations_ns: &[Nanos]) {
        let known = self.clients.get(&id).and_then(|client| client.pool);
        let index = known.unwrap_or_else(|| self.join(durations_ns));
        let client = self.clients.entry(id).or_default();
        client.pool = Some(index);
        self.pools[index].add(client.durations_ns.len(), durations_ns);
        client.durations_ns.extend_from_slice(durations_ns);
    }

    /// The pool of a node that no description names: the one that it keeps step with.
    fn join(&mut self, first_ns: &[Nanos]) -> usize {
        let guessed = self.pools.iter().enumerate().filter(|(_, pool)| pool.known_as.is_none());
        let distances = guessed.map(|(index, pool)| (pool.distance(first_ns), index));
        let index = match distances.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((distance, index)) if distance < LOCKSTEP || self.pools.len() >= MAX_JOBS => index,
            _ => self.add_pool(0),
        };
        self.jobs[index].ranks += 1;
        index
    }

    /// Fails if a node's job has come to its first skip with more records than it can have sent.
    pub(crate) fn check_records(&self, id: ClientId) -> Result<(), Error> {
        let pool = self.clients.get(&id).and_then(|client| Some(&self.pools[client.pool?]));
        let Some((pool, gap)) = pool.zip(self.gaps.first()) else { return Ok(()) };
        let (records, simulated) = (pool.records(), gap.skipped.start as usize);
        if pool.answer.is_some() || records <= simulated {
            return Ok(());
        }
        Err(Error::bad_input(format!(
            "the job of node {id} has {records} records, but the config has it simulate {simulated} \
             iterations before its first skip. Either two simulations are calling this server, or this \
             one has another config; start each with `smart serve -- COMMAND`"
        )))
    }

    /// The mean duration of the iterations that a node skips; none if nothing shows its pace.
    /// `remembered_ns` is that of an earlier simulation, for a job without records.
    pub(crate) fn ask(
        &mut self,
        id: ClientId,
        steps: u32,
        remembered_ns: impl FnOnce(&[Gap]) -> Option<Nanos>,
    ) -> Option<Asked> {
        let client = self.clients.entry(id).or_default();
        let records = client.durations_ns.len();
        let stands = |answer: &Answer| records < answer.until_records;
        let standing = client.answer.filter(stands);
        let mut asked = Asked { ns: 0.0, is_news: standing.is_none() };

        let Some(index) = client.pool else {
            let borrowed = || remembered_ns(&self.gaps).or_else(|| self.only_pace_ns());
            let answer = standing.or_else(|| Some(Answer::borrowed(borrowed()?, records)))?;
            self.clients.entry(id).or_default().answer = Some(answer);
            return Some(Asked { ns: answer.ns, ..asked });
        };
        let answer = match (standing, self.pools[index].answer.filter(stands)) {
            (Some(answer), _) => answer,
            (None, Some(pooled)) => self.for_client(id, index, pooled),
            (None, None) => {
                let pooled = self.forecast(index, records, remembered_ns)?;
                self.for_client(id, index, pooled)
            }
        };
        self.clients.entry(id).or_default().answer = Some(answer);

        let pool = &mut self.pools[index];
        if answer.is_open && *pool.witness.get_or_insert(id) == id {
            pool.skip(&mut self.jobs[index].timeline, steps, answer);
            asked.is_news = true;
        }
        Some(Asked { ns: answer.ns, ..asked })
    }

    /// Moves every job's timeline on to its newest record.
    pub(crate) fn catch_up(&mut self) {
        for (pool, job) in self.pools.iter_mut().zip(&mut self.jobs) {
            pool.catch_up(&mut job.timeline, &self.gaps, job.planned);
        }
    }

    /// A job's answer for the window that a node with so many records has come to.
    fn forecast(
        &mut self,
        index: usize,
        records: usize,
        remembered_ns: impl FnOnce(&[Gap]) -> Option<Nanos>,
    ) -> Option<Answer> {
        self.catch_up();
        let (pool, job) = (&mut self.pools[index], &mut self.jobs[index]);
        if let Some(Err(error)) = pool.forecaster.as_mut().map(|trained| job.ask(&mut **trained)) {
            log::warn!("{error}; going on without the model");
        }
        let gap = self.gaps.iter().position(|gap| records <= gap.records_before);
        let open = job.timeline.done()..job.timeline.done().saturating_add(OPEN_WINDOW);
        let window = within_plan(gap.map_or(&open, |gap| &self.gaps[gap].skipped), job.planned);

        let remembered_ns = (pool.records() == 0).then(|| remembered_ns(&self.gaps)).flatten();
        let mut answer = match remembered_ns {
            Some(ns) => Answer::borrowed(ns, records),
            None => self.mean_of(index, window, gap)?,
        };
        answer.is_open = gap.is_none();
        answer.until_records = match gap {
            _ if self.pools[index].records() == 0 => records + 1,
            Some(gap) => self.gaps[gap].records_before + 1,
            // A shorter batch is what an optimistic run commits late, from before the window.
            None => records + BATCH,
        };

        let (pool, job) = (&mut self.pools[index], &mut self.jobs[index]);
        pool.answer = Some(answer);
        if let Some(gap) = gap {
            pool.cross(&mut job.timeline, &self.gaps, gap, job.planned);
        }
        Some(answer)
    }

    /// The answer for the iterations of `window`, which are those of `gaps[gap]` if that is known.
    fn mean_of(&self, index: usize, window: Range<u32>, gap: Option<usize>) -> Option<Answer> {
        let outlook = Outlook::for_job(&self.jobs, Some(index));
        let sum = outlook.sum(index, window.clone())?;
        // A job that ends inside the window asks once more, and CODES adds that answer too.
        let ends_inside = gap.is_some_and(|gap| window.end < self.gaps[gap].skipped.end);
        let count = (window.len() + usize::from(ends_inside)) as f64;
        let lost_ns = gap.and_then(|_| self.lost_ns(index, &outlook, window.start)).unwrap_or(0.0);
        let each = sum.map(|ns| (ns + lost_ns).max(ns * LEAST_SHARE) / count);
        Some(Answer { ns: each.ns, estimate: Some(each), until_records: 0, is_open: true })
    }

    /// How much sooner than in a full run a job has come to iteration `next`, because a co-runner was
    /// skipped and sent no traffic. What earlier windows have made up no longer counts.
    fn lost_ns(&self, index: usize, outlook: &Outlook<'_>, next: u32) -> Option<Nanos> {
        let timeline = &self.jobs[index].timeline;
        let others = self.jobs.iter().enumerate().filter(|&(at, _)| at != index);
        let firsts =
            others.filter_map(|(_, other)| timeline.first_beside_skips_of(&other.timeline));
        let (first, start_ns) = firsts.min_by_key(|&(number, _)| number)?;
        // The director keeps the last few records before a window to itself.
        let unsent_ns =
            f64::from(next.checked_sub(timeline.done())?) * self.pools[index].recent_ns()?;
        Some(outlook.sum(index, first..next)?.ns - (timeline.clock_ns() + unsent_ns - start_ns))
    }

    /// The job's answer, unless the node turns out not to keep step with it.
    fn for_client(&self, id: ClientId, index: usize, pooled: Answer) -> Answer {
        let durations_ns = &self.clients[&id].durations_ns;
        let pool = &self.pools[index];
        if pool.known_as.is_some() || !pool.has_lost(durations_ns, LOCKSTEP) {
            return pooled;
        }
        let recent = &durations_ns[durations_ns.len().saturating_sub(OPEN_WINDOW as usize)..];
        Answer { ns: mean(recent.iter().copied()), estimate: None, ..pooled }
    }

    /// The pace of the only job, where nothing describes the jobs and all nodes keep step. An
    /// optimistic run can commit one node's first records after it has asked.
    fn only_pace_ns(&self) -> Option<Nanos> {
        match &self.pools[..] {
            [only] if only.known_as.is_none() => only.recent_ns(),
            _ => None,
        }
    }
}
