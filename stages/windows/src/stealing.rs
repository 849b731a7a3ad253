//! Taking over another worker's runs, when one's own are done.
//!
//! Bytes foretell a run's time only roughly, and cores and nodes differ in speed. A worker asks those
//! at distances of 1, 2, 4 and so on, so that requests stay few among thousands.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use timely::ExchangeData;
use timely::dataflow::operators::{Exchange, Input, Inspect, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

/// One worker's part in a round. Every worker must start one, and [finish](Self::finish) it.
pub(crate) struct Round<T: ExchangeData + Clone> {
    worker: Worker,
    queue: VecDeque<T>,
    /// The workers that have not yet said that they have nothing to spare.
    partners: Vec<usize>,
    requests: Mailbox<T>,
    replies: Mailbox<T>,
}

impl<T: ExchangeData + Clone> Round<T> {
    pub(crate) fn start(worker: &mut Worker, queue: VecDeque<T>) -> Self {
        let (index, peers) = (worker.index(), worker.peers());
        let doublings = peers.next_power_of_two().ilog2();
        Self {
            partners: (0..doublings).map(|power| (index + (1 << power)) % peers).collect(),
            requests: Mailbox::new(worker),
            replies: Mailbox::new(worker),
            worker: worker.clone(),
            queue,
        }
    }

    /// What this worker should do next. A partner answers only when it calls this too.
    pub(crate) fn take(&mut self) -> Option<T> {
        while self.queue.is_empty() {
            self.queue = self.ask(*self.partners.last()?);
            self.partners.pop_if(|_| self.queue.is_empty());
        }
        let next = self.queue.pop_front();
        self.worker.step();
        self.answer();
        next
    }

    /// Waits for the others. Returns what is left for the next round.
    pub(crate) fn finish(mut self) -> VecDeque<T> {
        // The round is over, so nobody is given more.
        let left = std::mem::take(&mut self.queue);
        self.requests.input = None;
        while !self.requests.probe.done() {
            self.worker.step_or_park(None);
            self.answer();
        }
        self.replies.input = None;
        self.worker.step_or_park_while(None, || !self.replies.probe.done());
        left
    }

    fn ask(&mut self, partner: usize) -> VecDeque<T> {
        self.requests.send(&mut self.worker, partner, VecDeque::new());
        loop {
            self.answer();
            if let Some(reply) = self.replies.receive() {
                return reply.items;
            }
            self.worker.step_or_park(None);
        }
    }

    /// Gives each who asks the later half of the queue.
    fn answer(&mut self) {
        while let Some(request) = self.requests.receive() {
            let spared = self.queue.split_off(self.queue.len() / 2);
            self.replies.send(&mut self.worker, request.from, spared);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Letter<T> {
    from: usize,
    to: usize,
    items: VecDeque<T>,
}

struct Mailbox<T: ExchangeData + Clone> {
    /// None once this worker will send no more.
    input: Option<InputHandleVec<u64, Letter<T>>>,
    inbox: Rc<RefCell<Vec<Letter<T>>>>,
    probe: ProbeHandle<u64>,
}

impl<T: ExchangeData + Clone> Mailbox<T> {
    fn new(worker: &mut Worker) -> Self {
        let mut input = InputHandleVec::new();
        let inbox = Rc::new(RefCell::new(Vec::new()));
        let received = Rc::clone(&inbox);
        let probe = worker.dataflow(|scope| {
            let letters = scope.input_from(&mut input).exchange(|one: &Letter<T>| one.to as u64);
            letters.inspect(move |one| received.borrow_mut().push(one.clone())).probe().0
        });
        Self { input: Some(input), inbox, probe }
    }

    fn send(&mut self, worker: &mut Worker, to: usize, items: VecDeque<T>) {
        let input = self.input.as_mut().expect("it closes after the last letter");
        input.send(Letter { from: worker.index(), to, items });
        input.advance_to(input.time() + 1);
        worker.step();
    }

    fn receive(&self) -> Option<Letter<T>> {
        self.inbox.borrow_mut().pop()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::Duration;

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Network;
    use crate::gather::all_gather;

    #[test]
    fn an_idle_worker_takes_the_later_items_of_a_slow_one() {
        static HAS_TAKEN: AtomicBool = AtomicBool::new(false);
        let work = |worker: &mut Worker| {
            let is_slow = worker.index() == 0;
            let mut round = Round::start(worker, (0..1000).filter(|_| is_slow).collect());
            let mut done: Vec<u32> = Vec::new();
            while let Some(item) = round.take() {
                done.push(item);
                if !HAS_TAKEN.fetch_or(!is_slow, Ordering::Relaxed) {
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
            assert!(round.finish().is_empty());
            all_gather(worker, done)
        };
        let done = Network::alone(2).execute(work).unwrap();
        assert!(done[0][0] == 0 && done[1][0] >= 500, "{done:?}");
    }

    #[test]
    fn each_item_is_done_or_left_once_whenever_the_workers_stop() {
        for seed in 0..100 {
            let work = move |worker: &mut Worker| {
                let index = worker.index() as u64;
                let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed * 8 + index);
                let own = VecDeque::from_iter((100 * index..).take(random.random_range(0..30)));
                let mut round = Round::start(worker, own.clone());
                let stop = random.random_range(0..60);
                let mut found = Vec::from_iter(std::iter::from_fn(|| round.take()).take(stop));
                found.extend(round.finish());
                [Vec::from(own), found].map(|items| all_gather(worker, items).concat())
            };
            let [given, mut found] = Network::alone(1 + seed as usize % 7).execute(work).unwrap();
            found.sort_unstable();
            assert_eq!(found, given, "{seed}");
        }
    }
}
