//! Passing values among the workers. All must make the same call, and it waits for the last.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use smart_core::Error;
use timely::ExchangeData;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::{Exchange, Inspect, Probe, ToStream};
use timely::worker::Worker;

/// Every worker's value, by worker.
pub(crate) fn all_gather<T: ExchangeData + Clone>(worker: &mut Worker, value: T) -> Vec<T> {
    send(worker, vec![(0, value)], true)
}

/// Sends each value to the worker that it names. Returns those for this one, by sender.
pub(crate) fn exchange<T: ExchangeData + Clone>(
    worker: &mut Worker,
    values: Vec<(usize, T)>,
) -> Vec<T> {
    send(worker, values, false)
}

/// As [`all_gather`], but the others get nothing.
pub(crate) fn to_first<T: ExchangeData + Clone>(worker: &mut Worker, value: T) -> Vec<T> {
    exchange(worker, vec![(0, value)])
}

fn send<T: ExchangeData>(worker: &mut Worker, values: Vec<(usize, T)>, to_all: bool) -> Vec<T> {
    if worker.peers() == 1 {
        return values.into_iter().map(|(_, value)| value).collect();
    }
    // As bytes, values of all types share one dataflow's code, which is slow to compile.
    let from = worker.index();
    let encoded = |(to, value)| {
        let bytes = bincode::serialize(&value).expect("timely sends it in the same way");
        Message { from, to, bytes }
    };
    let decoded = |one: Message| bincode::deserialize(&one.bytes).expect("a worker has encoded it");
    deliver(worker, values.into_iter().map(encoded).collect(), to_all)
        .into_iter()
        .map(decoded)
        .collect()
}

#[derive(Clone, Serialize, Deserialize)]
struct Message {
    from: usize,
    to: usize,
    bytes: Vec<u8>,
}

fn deliver(worker: &mut Worker, messages: Vec<Message>, to_all: bool) -> Vec<Message> {
    let received = Rc::new(RefCell::new(Vec::new()));
    let inbox = Rc::clone(&received);
    let probe = worker.dataflow::<u8, _, _>(|scope| {
        let stream = messages.to_stream(scope).container::<Vec<_>>();
        let stream = if to_all {
            stream.broadcast()
        } else {
            stream.exchange(|one: &Message| one.to as u64)
        };
        stream.inspect(move |one: &Message| inbox.borrow_mut().push(one.clone())).probe().0
    });
    worker.step_or_park_while(None, || !probe.done());
    let mut received = received.take();
    received.sort_by_key(|one| one.from);
    received
}

/// Every worker's value, or the same error on all of them. This is how they stay in step.
pub(crate) fn agree<T: ExchangeData + Clone>(
    worker: &mut Worker,
    result: Result<T, Error>,
) -> Result<Vec<T>, Error> {
    all_gather(worker, result).into_iter().collect()
}

/// A value that travels as JSON. Unlike bincode, that lets it leave out the fields that are empty.
#[derive(Clone)]
pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'a, T: de::DeserializeOwned> Deserialize<'a> for Json<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

/// Lets the first worker decide for all.
pub(crate) fn decide<T: ExchangeData + Clone>(
    worker: &mut Worker,
    decision: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let decided = (worker.index() == 0).then(decision);
    all_gather(worker, decided).swap_remove(0).expect("the first worker decides")
}
