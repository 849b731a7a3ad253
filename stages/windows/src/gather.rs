//! Sharing small values among all workers.

use std::cell::RefCell;
use std::rc::Rc;

use timely::ExchangeData;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Exchange, Inspect, Probe, ToStream};
use timely::worker::Worker;

use crate::Error;

/// Every worker's value, by worker. All workers must call it, and it waits for the last.
pub(crate) fn all_gather<T: ExchangeData + Clone>(worker: &mut Worker, value: T) -> Vec<T> {
    // As bytes, values of all types share one dataflow's code, which is slow to compile.
    let bytes = bincode::serialize(&value).expect("timely sends it in the same way");
    let decoded = |bytes: Vec<u8>| bincode::deserialize(&bytes).expect("a worker has encoded it");
    gather(worker, bytes, true).into_iter().map(decoded).collect()
}

/// As [`all_gather`], but the others get nothing. Its values may be large.
pub(crate) fn to_first<T: ExchangeData + Clone>(worker: &mut Worker, value: T) -> Vec<T> {
    gather(worker, value, false)
}

fn gather<T: ExchangeData + Clone>(worker: &mut Worker, value: T, to_all: bool) -> Vec<T> {
    let gathered = Rc::new(RefCell::new(Vec::new()));
    let inbox = Rc::clone(&gathered);
    let message = (worker.index(), value);
    let probe = worker.dataflow::<u8, _, _>(|scope| {
        let stream = [message].to_stream(scope).container::<Vec<_>>();
        let stream = if to_all { stream.broadcast() } else { stream.exchange(|_| 0) };
        stream.inspect(move |item: &(usize, T)| inbox.borrow_mut().push(item.clone())).probe().0
    });
    worker.step_or_park_while(None, || !probe.done());
    let mut gathered = gathered.take();
    gathered.sort_by_key(|item| item.0);
    gathered.into_iter().map(|item| item.1).collect()
}

/// Every worker's value, or the same error on all of them. This is how they stay in step.
pub(crate) fn agree<T: ExchangeData + Clone>(
    worker: &mut Worker,
    result: Result<T, Error>,
) -> Result<Vec<T>, Error> {
    all_gather(worker, result).into_iter().collect()
}

/// Lets the first worker decide for all.
pub(crate) fn decide<T: ExchangeData + Clone>(
    worker: &mut Worker,
    decision: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let decided = (worker.index() == 0).then(decision);
    all_gather(worker, decided).swap_remove(0).expect("the first worker decides")
}
