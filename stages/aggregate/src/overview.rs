//! A run's network at a glance: one counter over the whole run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smart_core::{Error, Link};
use smart_dataset::tables::{iterations, links};
use smart_dataset::{JobEntry, RunEntry, Store};

use crate::aggregation::{Aggregation, Options, Partition};
use crate::micro::{Micro, add};
use crate::network::{PortMicro, port_groups};
use crate::scale::Scale;
use crate::tradeoffs::Listing;
use crate::{Tile, tiles};

const SLICES: usize = 64;
const LIMIT_BYTES: usize = 2 << 30;
const THRESHOLD: f64 = 1.0 / 32.0;
/// The best trade-off merges bursts away. So the coarsest is drawn whose cells stay this close to
/// their blocks, as a share of the highest cell.
const MAX_ERROR: f64 = 0.04;

/// The network, solved and ready to draw.
pub struct Overview {
    /// Its tree is the machine, the kinds of link and the groups. A cell is the mean sample of a
    /// group's ports of one kind.
    pub aggregation: Aggregation,
    /// The blocks.
    pub partition: Partition,
    /// The unit of the cells.
    pub scale: Scale,
}

impl Overview {
    /// From the windows of the job that ends last.
    pub fn of(store: &Store, run: &RunEntry) -> Result<Self, Error> {
        Self::until(store, run, None)
    }

    /// A run's overview on a time axis that ends at `end_ms`, so that several runs can share one.
    pub fn until(store: &Store, run: &RunEntry, end_ms: Option<f64>) -> Result<Self, Error> {
        let (Some(sampling), Some(links)) = (&run.sampling, &run.links) else {
            return Err(Error::bad_input(format!("run {} has no port samples", run.name)));
        };
        let (counter, scale) = Scale::of_congestion(sampling);
        let ports = PortMicro {
            run,
            job: last_to_end(store, run)?,
            counters: Some(std::slice::from_ref(&counter.name)),
            span: [Some(0.0), end_ms],
            slices: SLICES,
            limit_bytes: LIMIT_BYTES,
        };
        let micro = by_kind_and_group(&ports.read_unscaled(store)?, &links::read(store, links)?);

        let options = Options { likeness: None, phases: 1, limit_bytes: LIMIT_BYTES };
        let aggregation = Aggregation::new(micro, options)?;
        let list = aggregation.list(&Listing::Threshold(THRESHOLD))?.into_iter();
        let allowed = MAX_ERROR * aggregation.micro.values.iter().copied().fold(0.0, f64::max);
        let coarseness = |found: &Partition| {
            (typical_error(&aggregation, found) <= allowed, Reverse(found.blocks.len()))
        };
        let partition = list.max_by_key(coarseness).expect("a search finds a trade-off");
        Ok(Self { aggregation, partition, scale })
    }
}

/// The root mean square of the cells' distances from their blocks' means.
fn typical_error(aggregation: &Aggregation, partition: &Partition) -> f64 {
    let cells = &aggregation.micro.values;
    let of_block = |tile: &Tile| tile.load.powi(2) * (tile.rows.len() * tile.slices.len()) as f64;
    let kept: f64 = tiles(aggregation, partition, 1).iter().map(of_block).sum();
    let all: f64 = cells.iter().map(|cell| cell * cell).sum();
    ((all - kept).max(0.0) / cells.len() as f64).sqrt()
}

fn last_to_end<'a>(store: &Store, run: &'a RunEntry) -> Result<&'a JobEntry, Error> {
    let mut last = (&run.jobs[0], 0.0);
    for job in &run.jobs {
        let end_ns = iterations::read(store, job)?.end_ns();
        if end_ns > last.1 {
            last = (job, end_ns);
        }
    }
    Ok(last.0)
}

/// `ports` has one state, whose cells are a mean sample times the slice's length.
fn by_kind_and_group(ports: &Micro, links: &[Link]) -> Micro {
    let axis = ports.axis.clone();
    let mut members = BTreeMap::<Vec<String>, Vec<usize>>::new();
    for (port, (link, group)) in links.iter().zip(port_groups(links)).enumerate() {
        let path = vec!["machine".to_owned(), link.kind.name().to_owned(), format!("group{group}")];
        members.entry(path).or_default().push(port);
    }

    let slice_length = axis.time(1) - axis.start;
    let mut values = Vec::new();
    for of_group in members.values() {
        let mut sums = vec![0.0; axis.slices];
        of_group.iter().for_each(|&port| add(&mut sums, ports.row(port, &(0..axis.slices))));
        values.extend(sums.into_iter().map(|sum| sum / slice_length / of_group.len() as f64));
    }
    Micro { resources: members.into_keys().collect(), states: ports.states.clone(), axis, values }
}
