//! A run's network at a glance: one counter, at the best trade-off.

use smart_dataset::{JobEntry, RunEntry, Store};

use crate::aggregation::{Aggregation, Options, Partition};
use crate::error::Error;
use crate::network::PortMicro;
use crate::tradeoffs::{Listing, best};

const SLICES: usize = 48;
const LIMIT_BYTES: usize = 2 << 30;
const THRESHOLD: f64 = 1.0 / 16.0;

/// The ports over a span of time, solved and ready to draw.
pub struct Overview {
    /// The ports and their tree.
    pub aggregation: Aggregation,
    /// The blocks.
    pub partition: Partition,
}

impl Overview {
    /// From a job's windows between two times in milliseconds.
    pub fn of(
        store: &Store,
        run: &RunEntry,
        job: &JobEntry,
        span: [f64; 2],
    ) -> Result<Self, Error> {
        // One counter makes a picture that can be read, and time spent stalled says most.
        let names = run.counter_names();
        let counter = names.iter().find(|name| **name == "busy_ns").or(names.first());
        let counters = Vec::from_iter(counter.map(|&name| name.to_owned()));
        let ports = PortMicro {
            run,
            job,
            counters: Some(&counters),
            span: span.map(Some),
            slices: SLICES,
            limit_bytes: LIMIT_BYTES,
        };

        let options = Options { likeness: None, phases: 1, limit_bytes: LIMIT_BYTES };
        let aggregation = Aggregation::new(ports.read(store)?, options)?;
        let mut list = aggregation.list(&Listing::Threshold(THRESHOLD))?;
        let partition = list.swap_remove(best(&list));
        Ok(Self { aggregation, partition })
    }
}
