//! The jobs' traffic on the links.

use smart_core::Setup;
use smart_core::traffic::{Operation, Pair, Traffic};

use crate::dragonfly::Dragonfly;

/// How often adaptive routing looks at the loads again.
const ROUNDS: usize = 10;

/// How a router chooses between the minimal path and a detour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// It never makes one.
    Minimal,
    /// It makes the more of them, the busier the minimal path is.
    Adaptive,
    /// It always makes one.
    Valiant,
}

impl Routing {
    /// The config's key that says which it is.
    pub const KEY: &str = "routing";

    /// That of a machine. CODES takes minimal routing where the config names none that it knows.
    pub fn of(setup: &Setup) -> Self {
        match setup.settings.get(Self::KEY).map_or("", String::as_str) {
            name if name.contains("adaptive") => Self::Adaptive,
            "nonminimal" | "non-minimal" => Self::Valiant,
            _ => Self::Minimal,
        }
    }
}

/// What a job's ranks send each other.
pub struct Flows {
    pub(crate) pairs: Vec<Pair>,
    /// By rank, the bytes that it sends.
    pub(crate) sent: Vec<f64>,
}

impl Flows {
    /// Those of a job whose traffic is not known.
    pub fn none(ranks: usize) -> Self {
        Self { pairs: Vec::new(), sent: vec![0.0; ranks] }
    }

    /// The traffic of a job of so many `ranks`, which has none beyond them. A collective's bytes are
    /// spread evenly over its pairs.
    pub fn of(traffic: &Traffic, ranks: usize) -> Self {
        let mut pairs = traffic.pairs.clone();
        for collective in &traffic.collectives {
            let mut ends = Vec::new();
            for &member in &collective.members {
                match (collective.operation, collective.root) {
                    (Operation::Broadcast, Some(root)) => ends.push((root, member)),
                    (Operation::Reduce, Some(root)) => ends.push((member, root)),
                    _ => ends.extend(collective.members.iter().map(|&other| (member, other))),
                }
            }
            ends.retain(|(from, to)| from != to);
            let bytes = collective.bytes / ends.len() as f64;
            pairs.extend(ends.into_iter().map(|(from, to)| Pair { from, to, bytes }));
        }
        let pairs = Traffic::new(ranks as u32, pairs, Vec::new()).pairs;
        let mut sent = vec![0.0; ranks];
        pairs.iter().for_each(|pair| sent[pair.from as usize] += pair.bytes);
        Self { pairs, sent }
    }
}

/// One job's flows, each with its two paths.
pub(crate) struct Routed {
    /// In the order of the job's pairs.
    pub(crate) flows: Vec<Flow>,
}

pub(crate) struct Flow {
    bytes: f64,
    /// The legs of the minimal path, and of the detour.
    paths: [[u32; 3]; 2],
    /// The share of the bytes that take the detour.
    detoured: f64,
}

impl Flow {
    /// The sum of a value over the legs of each path.
    fn sums(&self, by_leg: &[f64]) -> [f64; 2] {
        self.paths.map(|legs| legs.iter().map(|&leg| by_leg[leg as usize]).sum())
    }

    /// That sum for its mean byte.
    pub(crate) fn sum(&self, by_leg: &[f64]) -> f64 {
        let [minimal, detour] = self.sums(by_leg);
        minimal + self.detoured * (detour - minimal)
    }

    /// The highest value of any leg, each weighed by the share of the bytes that take it.
    pub(crate) fn highest(&self, by_leg: &[f64]) -> f64 {
        let highest =
            |legs: [u32; 3]| legs.iter().map(|&it| by_leg[it as usize]).fold(0.0, f64::max);
        let [minimal, detour] = self.paths.map(highest);
        // Within a group the two are one path.
        if self.paths[0] == self.paths[1] {
            return minimal;
        }
        f64::max((1.0 - self.detoured) * minimal, self.detoured * detour)
    }
}

impl Routed {
    /// Sends everything on minimal paths. `routers` has each rank's.
    pub(crate) fn minimal(machine: &Dragonfly, flows: &Flows, routers: &[usize]) -> Self {
        let flow = |&Pair { from, to, bytes }: &Pair| Flow {
            bytes,
            paths: machine.paths(routers[from as usize], routers[to as usize]),
            detoured: 0.0,
        };
        Self { flows: flows.pairs.iter().map(flow).collect() }
    }
}

/// By link, the nanoseconds that it needs for the bytes of some jobs.
pub(crate) fn loads(machine: &Dragonfly, jobs: &[Routed]) -> Vec<f64> {
    let mut by_leg = vec![0.0; machine.legs().len()];
    for flow in jobs.iter().flat_map(|job| &job.flows) {
        let detoured = flow.bytes * flow.detoured;
        for (legs, bytes) in flow.paths.iter().zip([flow.bytes - detoured, detoured]) {
            legs.iter().for_each(|&leg| by_leg[leg as usize] += bytes);
        }
    }
    let mut loads = vec![0.0; machine.ns_per_byte.len()];
    for (leg, bytes) in machine.legs().zip(by_leg).filter(|(_, bytes)| *bytes > 0.0) {
        leg.iter().for_each(|&(link, share)| loads[link as usize] += share * bytes);
    }
    loads.iter_mut().zip(&machine.ns_per_byte).for_each(|(load, ns)| *load *= ns);
    loads
}

/// By leg, the sum of a value of its links, each weighed by its share.
pub(crate) fn by_leg(machine: &Dragonfly, by_link: impl Fn(usize) -> f64) -> Vec<f64> {
    let sum =
        |leg: &[(u32, f64)]| leg.iter().map(|&(link, share)| share * by_link(link as usize)).sum();
    machine.legs().map(sum).collect()
}

/// Moves traffic onto detours as the routing would. A queue grows faster than its link's load, so a
/// path costs the squares of its loads, and adaptive routing settles where dearer paths have shed more.
pub(crate) fn detour(machine: &Dragonfly, jobs: &mut [Routed], routing: Routing) {
    if routing == Routing::Valiant {
        jobs.iter_mut().flat_map(|job| &mut job.flows).for_each(|flow| flow.detoured = 1.0);
    }
    for round in (0..ROUNDS).filter(|_| routing == Routing::Adaptive) {
        let loads = loads(machine, jobs);
        let costs = by_leg(machine, |link| loads[link].powi(2));
        // Ever smaller steps keep the flows from swinging between the two paths.
        let step = (round as f64 + 2.0).recip();
        for flow in jobs.iter_mut().flat_map(|job| &mut job.flows) {
            let [minimal, detour] = flow.sums(&costs).map(|cost| cost * cost);
            let wanted = minimal / (minimal + detour).max(f64::MIN_POSITIVE);
            flow.detoured += step * (wanted - flow.detoured);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dragonfly::tests::machine;

    #[test]
    fn adaptive_routing_relieves_a_hot_link_and_loses_no_bytes() {
        let machine = machine(5);
        let pairs = (0..3).map(|rank| Pair { from: rank, to: rank + 3, bytes: 1.0 }).collect();
        let flows = Flows::of(&Traffic::new(6, pairs, Vec::new()), 6);
        let mut jobs = [Routed::minimal(&machine, &flows, &[0, 1, 2, 3, 4, 5])];
        let global = |jobs: &[Routed]| {
            let loads = loads(&machine, jobs).into_iter().zip(&machine.is_global);
            Vec::from_iter(loads.filter(|it| *it.1).map(|it| it.0))
        };
        let highest = |loads: Vec<f64>| loads.into_iter().fold(0.0, f64::max);
        assert_eq!(highest(global(&jobs)), 3.0);

        detour(&machine, &mut jobs, Routing::Adaptive);
        let detoured: f64 = jobs[0].flows.iter().map(|flow| flow.detoured).sum();
        assert!(highest(global(&jobs)) < 1.6);
        assert!((global(&jobs).iter().sum::<f64>() - (3.0 + detoured)).abs() < 1e-9);
    }
}
