//! Updating a dataset from runs.
//!
//! The workers go in rounds. In each they build unsharded runs side by side, or one sharded run
//! together. The first worker, which alone holds the manifest, then takes what is finished.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Draft, Store};
use smart_ingest::Run;
use timely::worker::Worker;

use crate::gather::{all_gather, decide, exchange, to_first};
use crate::manifest_writer::ManifestWriter;
use crate::network::apart;
use crate::one_run::{Done, Known, Task};
use crate::plan::digest;
use crate::schedule::Schedule;
use crate::stealing::Round;
use crate::{Network, Report, Request, UpdateOptions};

/// Brings a dataset up to date with the runs.
///
/// A run with bad input is reported as [`Outcome::Failed`](crate::Outcome), and the others are stored.
pub fn update(network: Network, request: Request, options: UpdateOptions) -> Result<Report, Error> {
    let mut names = BTreeMap::new();
    for run in &request.runs {
        if let Some(other) = names.insert(run.run_name(), &run.path) {
            let cause = format!(
                "its name, {}, is also that of {other}; give one a `name` in the config's [[runs]]",
                run.run_name()
            );
            return Err(Error::bad_input(cause).at(&run.path));
        }
    }
    let workers = network.threads * network.neighbours;
    network
        .execute(move |worker| Update::start(worker, &request, options, workers)?.perform(worker))?
}

/// One worker's view of an update.
struct Update<'a> {
    request: &'a Request,
    options: UpdateOptions,
    /// The workers on this node, of any process.
    workers: usize,
    /// The first worker's.
    manifest_writer: Option<ManifestWriter<'a>>,
    /// This worker's puts go on while it builds its next runs.
    store: Store,
    draft: Draft,
    /// The runs that this worker has yet to build alone, by their position in the request.
    unsharded: VecDeque<(usize, Known)>,
    /// The runs that all workers have yet to build together.
    sharded: VecDeque<usize>,
}

/// How a worker's round ended.
#[derive(Clone, Serialize, Deserialize)]
struct Standing {
    /// Its unsharded runs that are still to do.
    left: usize,
    error: Option<Error>,
    is_stopped: bool,
}

impl<'a> Update<'a> {
    fn start(
        worker: &mut Worker,
        request: &'a Request,
        options: UpdateOptions,
        workers: usize,
    ) -> Result<Self, Error> {
        let mut manifest_writer = None;
        let (draft, fingerprints) = decide(worker, || {
            let manifest_writer = manifest_writer.insert(ManifestWriter::open(request, options)?);
            Ok((manifest_writer.draft(), manifest_writer.fingerprints()))
        })?;
        let sizes = sizes(worker, request, &fingerprints);
        let Schedule { unsharded, sharded } = Schedule::of(&sizes, worker.peers());

        let mut orders = Vec::new();
        if let Some(manifest_writer) = &mut manifest_writer {
            (0..sizes.len())
                .filter(|&run| sizes[run].is_none())
                .for_each(|run| manifest_writer.keep(run));
            for (to, runs) in unsharded.into_iter().enumerate() {
                orders.push((
                    to,
                    runs.into_iter().map(|run| (run, manifest_writer.known(run))).collect(),
                ));
            }
        }
        let unsharded = exchange(worker, orders).swap_remove(0);
        Ok(Self {
            request,
            options,
            workers,
            manifest_writer,
            store: request.store.writing_behind(),
            draft,
            unsharded,
            sharded: sharded.into(),
        })
    }

    fn perform(mut self, worker: &mut Worker) -> Result<Report, Error> {
        let mut has_unsharded = true;
        loop {
            let mut done = Vec::new();
            let result = if has_unsharded {
                let mut round = Round::start(worker, std::mem::take(&mut self.unsharded));
                let built = self.build_unsharded(worker, &mut round, &mut done);
                self.unsharded = round.finish();
                built
            } else {
                self.build_sharded(worker, &mut done)
            };
            let result = result.and(self.store.flush());
            let is_stopped = (self.options.is_stopped)();
            let here = Standing { left: self.unsharded.len(), error: result.err(), is_stopped };
            let all = all_gather(worker, here);
            let done: Vec<Vec<Done>> = to_first(worker, done);

            has_unsharded = all.iter().any(|standing| standing.left > 0);
            let is_stopped = all.iter().any(|standing| standing.is_stopped);
            let error = all.into_iter().find_map(|standing| standing.error);
            let is_last = !has_unsharded && self.sharded.is_empty() && error.is_none();
            self.draft = decide(worker, || {
                let manifest_writer =
                    self.manifest_writer.as_mut().expect("the first worker has it");
                done.into_iter().flatten().for_each(|done| manifest_writer.add(done));
                match error {
                    _ if is_last => manifest_writer.finish(),
                    _ if is_stopped => Err(manifest_writer.stop()),
                    Some(error) => Err(manifest_writer.abandon(error)),
                    None => manifest_writer.commit_if_due(),
                }?;
                Ok(manifest_writer.draft())
            })?;
            if is_last {
                let (version, runs) = self.manifest_writer.map(ManifestWriter::into_report).unzip();
                let runs = decide(worker, || Ok(runs.unwrap_or_default()))?;
                return Ok(Report { version: version.flatten(), runs });
            }
        }
    }

    /// Builds this worker's runs, and then others', until a commit is due.
    fn build_unsharded(
        &self,
        worker: &Worker,
        round: &mut Round<(usize, Known)>,
        done: &mut Vec<Done>,
    ) -> Result<(), Error> {
        let start = Instant::now();
        while let Some((number, known)) = round.take() {
            done.push(apart(|alone| self.task(worker, number, true).perform(alone, &known))?);
            if let Some(manifest_writer) = &self.manifest_writer {
                (self.request.progress)(
                    "runs",
                    manifest_writer.share_done(done.len() * worker.peers()),
                );
            }
            if start.elapsed().as_secs_f64() >= self.options.commit_seconds {
                break;
            }
        }
        Ok(())
    }

    fn build_sharded(&mut self, worker: &mut Worker, done: &mut Vec<Done>) -> Result<(), Error> {
        let number = self.sharded.pop_front().expect("there is no round after the last run");
        let known = decide(worker, || {
            Ok(self.manifest_writer.as_ref().map(|manifest_writer| manifest_writer.known(number)))
        })?;
        let built = self.task(worker, number, false).perform(worker, &known.unwrap_or_default())?;
        done.extend(self.manifest_writer.is_some().then_some(built));
        Ok(())
    }

    fn task(&self, worker: &Worker, number: usize, is_unsharded: bool) -> Task<'_> {
        Task {
            request: self.request,
            options: self.options,
            store: &self.store,
            draft: &self.draft,
            number,
            speaks: !is_unsharded && worker.index() == 0,
            workers: self.workers,
        }
    }
}

/// By run, about how many bytes it has; none if it is as stored. The workers share the looking.
fn sizes(worker: &mut Worker, request: &Request, stored: &[Option<String>]) -> Vec<Option<u64>> {
    // One run has nothing to be weighed against.
    if request.runs.len() == 1 {
        return vec![Some(0)];
    }
    let size = |(options, stored): (_, &Option<String>)| match Run::open(options) {
        Ok(run) => (Some(digest(&run)) != *stored).then(|| run.content_bytes()),
        // Whoever is to build it meets the error again.
        Err(_) => Some(0),
    };
    let (index, peers) = (worker.index(), worker.peers());
    let here = request.runs.iter().zip(stored).skip(index).step_by(peers).map(size).collect();
    let shares: Vec<Vec<Option<u64>>> = all_gather(worker, here);
    (0..stored.len()).map(|run| shares[run % peers][run / peers]).collect()
}
