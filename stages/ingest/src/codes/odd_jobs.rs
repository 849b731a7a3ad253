//! Jobs whose marks are not one for each rank and iteration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smart_core::marks::{MAX_REPEATS, Mark};
use smart_core::{JobId, Marking, Nanos, Rank, Setup};

use super::skeletons::marking_ranks;
use crate::{Framing, MarkFile, Placement};

/// By job, how to read its marks.
pub(crate) type OddJobs = BTreeMap<JobId, OddJob>;

/// What is unusual about one job's marks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OddJob {
    marking: Marking,
    /// The ranks that write marks, in order, unless all do.
    pub(crate) ranks: Option<Vec<u32>>,
}

impl OddJob {
    const BACKGROUND: Self = Self { marking: Marking::Meaningless, ranks: None };

    /// The mark as that of an ordinary job, unless it ends no iteration.
    pub(crate) fn translate(&self, mut mark: Mark) -> Option<Mark> {
        match self.marking {
            Marking::Meaningless => return None,
            Marking::Twice if mark.iteration.is_multiple_of(2) => return None,
            Marking::Twice => mark.iteration /= 2,
            _ => {}
        }
        if let Some(ranks) = &self.ranks {
            mark.rank = Rank(ranks.binary_search(&mark.rank.0).ok()? as u32);
        }
        Some(mark)
    }

    /// What the user should know, in words that follow the job's name.
    pub(crate) fn warning(&self) -> Option<String> {
        if self.marking == Marking::Meaningless {
            return Some("writes marks that are no iterations, so it is background traffic".into());
        }
        let count = self.ranks.as_ref()?.len();
        Some(format!("has {count} ranks that write marks, which are numbered from 0 here"))
    }
}

/// The jobs that are odd by their skeletons.
pub(crate) fn of_setup(setup: &Setup) -> OddJobs {
    let mut jobs = OddJobs::new();
    for job in &setup.jobs {
        let ranks = marking_ranks(job).filter(|_| job.marking.has_iterations());
        if ranks.is_some() || matches!(job.marking, Marking::Twice | Marking::Meaningless) {
            jobs.insert(job.job, OddJob { marking: job.marking, ranks });
        }
    }
    jobs
}

/// The jobs whose ranks all start their numbers again while time goes on. There are none unless
/// another job is in order, since such marks may otherwise be those of several runs.
pub(crate) fn that_repeat(files: &[MarkFile], placement: &Placement) -> OddJobs {
    // By rank, the time of its newest mark, and whether it has started again.
    let mut ranks = BTreeMap::<(JobId, Rank), (Nanos, bool)>::new();
    let (mut count, mut later) = (0usize, 0usize);
    for file in files {
        for chunk in file.file.chunks(Framing::Lines, 0).into_iter().flatten().flatten() {
            let read =
                file.parse(&chunk, placement, |Mark { job, rank, iteration, end_ns, .. }, _| {
                    let (newest_ns, repeats) = ranks.entry((job, rank)).or_insert((end_ns, false));
                    (count, later) = (count + 1, later + usize::from(end_ns > *newest_ns));
                    *repeats |= iteration == 0 && end_ns > *newest_ns;
                    *newest_ns = newest_ns.max(end_ns);
                });
            // Marks that are mostly copies will be refused, and that need not wait for all of them.
            if count > MAX_REPEATS * (later + ranks.len()) {
                return OddJobs::new();
            }
            if read.is_err() {
                break;
            }
        }
    }
    let in_order = BTreeSet::from_iter(ranks.iter().filter(|(_, r)| !r.1).map(|(key, _)| key.0));
    let repeating = ranks.keys().filter(|(job, _)| !in_order.is_empty() && !in_order.contains(job));
    repeating.map(|&(job, _)| (job, OddJob::BACKGROUND)).collect()
}
