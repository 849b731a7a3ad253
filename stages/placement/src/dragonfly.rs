//! A Dragonfly's links, and the paths between its routers.
//!
//! A path between two groups has three *legs*: from its first router to the edge of its group, between
//! the groups, and from the edge of the last group to its last router. Each leg depends on far less than
//! both ends, so the legs of all paths fit in small tables even for a large machine.

use std::collections::BTreeMap;
use std::ops::Range;

use smart_aggregate::port_groups;
use smart_core::{Error, Link, LinkKind, Setup, TerminalId};

/// The most pairs of a leg and one of its links.
const MAX_ENTRIES: usize = 50_000_000;
/// The leg that has no links.
pub(crate) const NO_LEG: u32 = 0;

/// A machine whose groups are each fully connected, within and with each other.
pub struct Dragonfly {
    /// By router, its group and its position there.
    routers: Vec<(usize, usize)>,
    /// By group, its routers.
    groups: Vec<Vec<usize>>,
    /// By terminal, its router.
    terminals: BTreeMap<TerminalId, usize>,
    /// By directed link, the nanoseconds that a byte takes. Parallel links count as one wider link.
    pub(crate) ns_per_byte: Vec<f64>,
    /// By directed link.
    pub(crate) is_global: Vec<bool>,
    /// By leg, its entries.
    legs: Vec<Range<u32>>,
    /// A link, and the share of a leg's traffic that crosses it.
    entries: Vec<(u32, f64)>,
    /// By router and by the position of another in its group.
    local: Vec<Vec<u32>>,
    /// These three have the minimal leg and the detour's. By router and by the other group.
    leaving: Vec<[u32; 2]>,
    arriving: Vec<[u32; 2]>,
    /// By the two groups.
    between: Vec<[u32; 2]>,
}

/// A global link, and its share of the traffic between its two groups.
#[derive(Clone, Copy)]
struct Gate {
    from: usize,
    to: usize,
    link: u32,
    share: f64,
}

/// The links while the legs are being made.
struct Wires {
    links: BTreeMap<(usize, usize), u32>,
    /// By the two groups.
    gates: Vec<Vec<Gate>>,
    groups: usize,
}

impl Wires {
    fn gates(&self, from: usize, to: usize) -> &[Gate] {
        &self.gates[from * self.groups + to]
    }

    /// The local link between two routers of a group, unless they are one.
    fn hop(&self, from: usize, to: usize, share: f64) -> Option<(u32, f64)> {
        Some((*self.links.get(&(from, to))?, share))
    }
}

impl Dragonfly {
    /// Takes a machine's ports, sorted by router, and the bandwidths of its `setup`.
    pub fn of(ports: &[Link], setup: &Setup) -> Result<Self, Error> {
        let (mut machine, wires) = Self::wired(ports, setup)?;
        let (routers, groups) = (machine.routers.len(), machine.groups.len());
        let largest = machine.groups.iter().map(Vec::len).max().unwrap_or(0);
        if 2 * routers * groups * largest + 3 * groups.pow(3) > MAX_ENTRIES {
            let cause = format!("{groups} groups of {largest} routers are too many to route over");
            return Err(Error::bad_input(cause));
        }
        machine.add_leg(Vec::new());
        for router in 0..routers {
            let own = machine.routers[router].0;
            let hops = machine.groups[own].clone().into_iter().map(|to| wires.hop(router, to, 1.0));
            let legs = hops.map(|hop| machine.add_leg(Vec::from_iter(hop))).collect();
            machine.local.push(legs);
            for other in 0..groups {
                let leaving = machine.add_legs(own, other, |through, share| {
                    let gates = wires.gates(own, through).iter();
                    gates.filter_map(|it| wires.hop(router, it.from, share * it.share)).collect()
                });
                let arriving = machine.add_legs(own, other, |through, share| {
                    let gates = wires.gates(through, own).iter();
                    gates.filter_map(|it| wires.hop(it.to, router, share * it.share)).collect()
                });
                machine.leaving.push(leaving);
                machine.arriving.push(arriving);
            }
        }
        for (from, to) in (0..groups * groups).map(|at| (at / groups, at % groups)) {
            let legs = machine.add_legs(from, to, |through, share| {
                let mut entries = Vec::new();
                for first in wires.gates(from, through) {
                    entries.push((first.link, share * first.share));
                    for second in wires.gates(through, to) {
                        let share = share * first.share * second.share;
                        entries.extend(wires.hop(first.to, second.from, share));
                        entries.push((second.link, share));
                    }
                }
                entries
            });
            machine.between.push(legs);
        }
        Ok(machine)
    }

    fn wired(ports: &[Link], setup: &Setup) -> Result<(Self, Wires), Error> {
        let count = ports.last().map_or(0, |last| last.router.index() + 1);
        let (mut routers, mut groups) = (vec![(0, 0); count], Vec::<Vec<usize>>::new());
        let (mut terminals, mut widths) = (BTreeMap::new(), BTreeMap::new());
        for (port, group) in ports.iter().zip(port_groups(ports)) {
            let router = port.router.index();
            groups.resize(groups.len().max(group + 1), Vec::new());
            if groups[group].last() != Some(&router) {
                routers[router] = (group, groups[group].len());
                groups[group].push(router);
            }
            terminals.extend(port.terminal.map(|terminal| (terminal, router)));
            if let Some((peer, _)) = port.peer.filter(|(peer, _)| *peer != port.router) {
                *widths.entry((router, peer.index())).or_insert(0.0) += 1.0;
            }
        }

        let gates = vec![Vec::new(); groups.len().pow(2).min(MAX_ENTRIES)];
        let mut wires = Wires { links: BTreeMap::new(), gates, groups: groups.len() };
        let (mut ns_per_byte, mut is_global) = (Vec::new(), Vec::new());
        for (link, ((from, to), width)) in (0..).zip(widths) {
            let [own, other] = [from, to].map(|router| routers[router].0);
            let kind = if own == other { LinkKind::Local } else { LinkKind::Global };
            ns_per_byte.push((width * setup.bandwidth(kind).unwrap_or(1.0)).recip());
            is_global.push(own != other);
            if own == other {
                wires.links.insert((from, to), link);
            } else if let Some(gates) = wires.gates.get_mut(own * groups.len() + other) {
                gates.push(Gate { from, to, link, share: width });
            }
        }
        for gates in &mut wires.gates {
            let total: f64 = gates.iter().map(|gate| gate.share).sum();
            gates.iter_mut().for_each(|gate| gate.share /= total);
        }

        let joined = wires.gates.iter().filter(|gates| !gates.is_empty()).count();
        let pairs: usize = groups.iter().map(|group| group.len() * (group.len() - 1)).sum();
        if count == 0 || joined + groups.len() < groups.len().pow(2) || wires.links.len() < pairs {
            return Err(Error::bad_input(
                "traffic is routed only over a Dragonfly with a link between any two groups, and \
                 between any two routers of a group",
            ));
        }
        let (legs, entries, local, leaving, arriving, between) = Default::default();
        let machine = Self {
            routers,
            groups,
            terminals,
            ns_per_byte,
            is_global,
            legs,
            entries,
            local,
            leaving,
            arriving,
            between,
        };
        Ok((machine, wires))
    }

    /// Adds the minimal leg and the detour's between two groups. `through` gives the entries for a
    /// share of the traffic that passes some group next, which for the minimal leg is the `other` one.
    fn add_legs(
        &mut self,
        own: usize,
        other: usize,
        through: impl Fn(usize, f64) -> Vec<(u32, f64)>,
    ) -> [u32; 2] {
        if own == other {
            return [NO_LEG; 2];
        }
        let minimal = self.add_leg(through(other, 1.0));
        let thirds = Vec::from_iter((0..self.groups.len()).filter(|&it| it != own && it != other));
        let detours =
            thirds.iter().flat_map(|&third| through(third, (thirds.len() as f64).recip()));
        [minimal, if thirds.is_empty() { minimal } else { self.add_leg(detours.collect()) }]
    }

    fn add_leg(&mut self, mut entries: Vec<(u32, f64)>) -> u32 {
        entries.sort_by_key(|entry| entry.0);
        let start = self.entries.len() as u32;
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            self.entries.push((same[0].0, same.iter().map(|entry| entry.1).sum()));
        }
        self.legs.push(start..self.entries.len() as u32);
        self.legs.len() as u32 - 1
    }

    /// The legs of the minimal path between two routers, and those of its detour through any other
    /// group. Within a group, CODES makes no detour.
    pub(crate) fn paths(&self, from: usize, to: usize) -> [[u32; 3]; 2] {
        let ((own, _), (other, position)) = (self.routers[from], self.routers[to]);
        if own == other {
            return [[self.local[from][position], NO_LEG, NO_LEG]; 2];
        }
        let groups = self.groups.len();
        let legs = [
            self.leaving[from * groups + other],
            self.between[own * groups + other],
            self.arriving[to * groups + own],
        ];
        [0, 1].map(|way| legs.map(|leg| leg[way]))
    }

    /// Each leg's links, with the share of its traffic that crosses them.
    pub(crate) fn legs(&self) -> impl ExactSizeIterator<Item = &[(u32, f64)]> {
        self.legs.iter().map(|leg| &self.entries[leg.start as usize..leg.end as usize])
    }

    pub(crate) fn routers(&self) -> usize {
        self.routers.len()
    }

    pub(crate) fn group_of(&self, router: usize) -> usize {
        self.routers[router].0
    }

    /// The router of a terminal, if the machine has it.
    pub(crate) fn router_of(&self, terminal: TerminalId) -> Option<usize> {
        self.terminals.get(&terminal).copied()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use smart_core::RouterId;

    use super::*;

    /// So many groups of three routers, each with two terminals. Group a's link to b is on router b mod 3.
    pub(crate) fn machine(groups: u32) -> Dragonfly {
        let mut ports = Vec::new();
        for router in 0..3 * groups {
            let group = router / 3;
            let local =
                (0..3).map(|at| (LinkKind::Local, 3 * group + at)).filter(|it| it.1 != router);
            let others = (0..groups).filter(|&other| other != group && other % 3 == router % 3);
            let global = others.map(|other| (LinkKind::Global, 3 * other + group % 3));
            let terminals = (0..2).map(|at| (LinkKind::Terminal, 2 * router + at));
            for (port, (kind, target)) in (0..).zip(local.chain(global).chain(terminals)) {
                let terminal = (kind == LinkKind::Terminal).then_some(TerminalId(target));
                let peer = terminal.is_none().then_some((RouterId(target), 0));
                ports.push(Link { router: RouterId(router), port, kind, peer, terminal });
            }
        }
        Dragonfly::of(&ports, &Setup::default()).unwrap()
    }

    /// The hops of a path that is followed router by router through some groups.
    fn hops(mut at: usize, groups: &[usize], to: usize) -> f64 {
        let mut count = 0;
        for &next in groups {
            let own = at / 3;
            count += usize::from(at != 3 * own + next % 3) + 1;
            at = 3 * next + own % 3;
        }
        (count + usize::from(at != to)) as f64
    }

    #[test]
    fn the_legs_of_a_path_have_the_hops_of_following_it() {
        let machine = machine(5);
        let lengths =
            Vec::from_iter(machine.legs().map(|leg| leg.iter().map(|it| it.1).sum::<f64>()));
        for (from, to) in (0..225).map(|at| (at / 15, at % 15)) {
            let found = machine
                .paths(from, to)
                .map(|legs| legs.iter().map(|&it| lengths[it as usize]).sum());
            let mut expected: [f64; 2] = [hops(from, &[], to); 2];
            if from / 3 != to / 3 {
                let thirds = (0..5).filter(|&third| third != from / 3 && third != to / 3);
                let detours: f64 = thirds.map(|third| hops(from, &[third, to / 3], to)).sum();
                expected = [hops(from, &[to / 3], to), detours / 3.0];
            }
            let is_near = |(a, b): (f64, f64)| (a - b).abs() < 1e-9;
            assert!(found.into_iter().zip(expected).all(is_near), "{from} {to}");
        }
    }
}
