//! What a predictor is shown of a placement: the loads of the links, and how the jobs are spread.

use smart_core::TerminalId;
use smart_core::statistics::mean;

use crate::dragonfly::Dragonfly;
use crate::routing::{Flows, Routed, Routing, by_leg, detour, loads};

/// The mean of so many of the busiest links is steadier than the one busiest.
const BUSIEST: usize = 6;

/// By job and rank, the terminal. Jobs whose traffic is not known come last.
pub type Placement = Vec<Vec<TerminalId>>;

#[derive(Clone, Default)]
pub(crate) struct Features {
    pub(crate) values: Vec<f64>,
    /// By value, its kind. A ridge gives each kind its own penalty.
    pub(crate) groups: Vec<usize>,
    /// The few values, all from 0 to 1, by which a placement is like another or not.
    pub(crate) outline: Vec<f64>,
}

impl Features {
    /// Every terminal must be one of the machine's.
    pub(crate) fn of(
        machine: &Dragonfly,
        routing: Routing,
        jobs: &[Flows],
        placement: &Placement,
    ) -> Self {
        let on_router = |terminal: &TerminalId| machine.router_of(*terminal).unwrap_or_default();
        let routers =
            Vec::from_iter(placement.iter().map(|job| Vec::from_iter(job.iter().map(on_router))));
        let mut routed = Vec::new();
        for (flows, routers) in jobs.iter().zip(&routers) {
            routed.push(Routed::minimal(machine, flows, routers));
        }
        let minimal = loads(machine, &routed);
        detour(machine, &mut routed, routing);
        let own = Vec::from_iter(routed.chunks(1).map(|job| loads(machine, job)));
        let total =
            Vec::from_iter((0..minimal.len()).map(|link| own.iter().map(|it| it[link]).sum()));

        let mut features = Self::default();
        features.add(total.iter().copied().reduce(f64::max));
        for loads in [&minimal].into_iter().chain(&own) {
            features.add_links(machine, loads);
        }
        features.add_paths(machine, jobs, &routed, &own, &total);
        let groups =
            |job: &Vec<usize>| job.iter().map(|&router| machine.group_of(router)).collect();
        features.add_spread(machine, jobs, &routers);
        features.add_spread(machine, jobs, &Vec::from_iter(routers.iter().map(groups)));
        features
    }

    fn add(&mut self, values: impl IntoIterator<Item = f64>) {
        let group = self.groups.last().map_or(0, |last| last + 1);
        self.values.extend(values);
        self.groups.resize(self.values.len(), group);
    }

    /// How busy the local links are, and the global ones.
    fn add_links(&mut self, machine: &Dragonfly, loads: &[f64]) {
        for is_global in [false, true] {
            let of_kind = loads.iter().zip(&machine.is_global).filter(|it| *it.1 == is_global);
            let mut loads = Vec::from_iter(of_kind.map(|it| *it.0).chain([0.0]));
            loads.sort_unstable_by(|a, b| b.total_cmp(a));
            let busiest = mean(loads.iter().copied().take(BUSIEST));
            self.add([loads[0], busiest, mean(loads.iter().map(|load| load * load)).sqrt()]);
        }
    }

    /// What each job's bytes meet on their way: the busiest link, queues, other jobs' traffic, and hops.
    fn add_paths(
        &mut self,
        machine: &Dragonfly,
        jobs: &[Flows],
        routed: &[Routed],
        own: &[Vec<f64>],
        total: &[f64],
    ) {
        let busiest_of = |leg: &[(u32, f64)]| {
            leg.iter().map(|&(link, share)| share * total[link as usize]).fold(0.0, f64::max)
        };
        let busiest = Vec::from_iter(machine.legs().map(busiest_of));
        let queues = by_leg(machine, |link| total[link].powi(2));
        let hops = by_leg(machine, |_| 1.0);
        for ((job, routed), own) in jobs.iter().zip(routed).zip(own) {
            let flows = || routed.flows.iter();
            self.add_by_flow(job, flows().map(|flow| flow.highest(&busiest)));
            for by_leg in [&queues, &by_leg(machine, |link| total[link] - own[link]), &hops] {
                self.add_by_flow(job, flows().map(|flow| flow.sum(by_leg)));
            }
        }
    }

    /// A value for the mean rank, for the worst one, for which the others wait, and for the mean flow.
    fn add_by_flow(&mut self, job: &Flows, values: impl Iterator<Item = f64>) {
        let (mut by_rank, mut sum) = (vec![0.0; job.sent.len()], 0.0);
        for (pair, value) in job.pairs.iter().zip(values) {
            by_rank[pair.from as usize] += value * pair.bytes / job.sent[pair.from as usize];
            sum += value;
        }
        let worst = by_rank.iter().copied().fold(0.0, f64::max);
        self.add([mean(by_rank.into_iter()), worst, sum / job.pairs.len().max(1) as f64]);
    }

    /// How far each job is spread over routers or groups, and how much it shares them with others.
    /// `places` has each rank's.
    fn add_spread(&mut self, machine: &Dragonfly, jobs: &[Flows], places: &[Vec<usize>]) {
        let mut counts = vec![vec![0.0; machine.routers()]; places.len()];
        let mut all = vec![0.0; machine.routers()];
        for (counts, places) in counts.iter_mut().zip(places) {
            for &place in places {
                counts[place] += 1.0;
                all[place] += 1.0;
            }
        }
        for ((job, places), counts) in jobs.iter().zip(places).zip(&counts) {
            let inside =
                job.pairs.iter().filter(|it| places[it.from as usize] == places[it.to as usize]);
            let (pairs, bytes) = inside.fold((0.0, 0.0), |sum, it| (sum.0 + 1.0, sum.1 + it.bytes));
            let kept = bytes / job.sent.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let used = counts.iter().filter(|&&count| count > 0.0).count() as f64;
            let steps = places.windows(2).filter(|two| two[0] != two[1]).count() as f64;
            let company = mean(places.iter().map(|&place| counts[place]));
            let strangers = mean(places.iter().map(|&place| 1.0 - counts[place] / all[place]));
            let shared = mean(places.iter().map(|&place| f64::from(all[place] > counts[place])));
            self.add([used, company, steps, pairs, kept]);
            self.add([strangers, shared]);
            self.outline.extend([kept, strangers]);
        }
    }
}
