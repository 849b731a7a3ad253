//! Collectives that were recorded as such. They need no search.

use std::collections::BTreeMap;

use smart_core::traffic::{Collective, Messages, Operation, Traffic};

use crate::messages::MessageSizes;
use crate::shape::Shape;
use crate::{Found, Groups, Kind};

/// More roots than this on one communicator are reported as one pattern.
const MAX_ROOTS: usize = 4;

/// The recorded collectives as patterns. Those that repeat on all groups of a split are one pattern.
pub(crate) fn recorded(
    traffic: &Traffic,
    messages: Option<&Messages>,
) -> Vec<(Found, Option<MessageSizes>)> {
    let ranks = traffic.ranks;
    let splits = Groups::all(ranks);
    let mut roots: BTreeMap<(Operation, &[u32]), usize> = BTreeMap::new();
    for call in &traffic.collectives {
        *roots.entry((call.operation, &call.members)).or_default() += 1;
    }

    // By operation, the root's number among the members, and the split or else the members.
    let mut alike: BTreeMap<_, Vec<&Collective>> = BTreeMap::new();
    for call in &traffic.collectives {
        let Collective { operation, members, root, .. } = call;
        let root = root.filter(|_| roots[&(*operation, &members[..])] <= MAX_ROOTS);
        let root = root.map(|root| members.partition_point(|&member| member < root) as u32);
        let is_one_of = |groups: &&Groups| {
            let group = if groups.stride == 1 { members[0] / groups.size } else { members[0] };
            members.iter().copied().eq((0..groups.size).map(|member| groups.rank(group, member)))
        };
        let place = splits.iter().find(is_one_of).copied().ok_or(&members[..]);
        alike.entry((*operation, root, place)).or_default().push(call);
    }

    let counts = messages.iter().flat_map(|messages| &messages.collectives);
    let key = |call: &Collective| (call.operation, call.members.clone(), call.root);
    let counts = BTreeMap::from_iter(traffic.collectives.iter().map(key).zip(counts));
    let sized = |calls: &[&Collective], root, groups| {
        let found = collective(calls, root, groups, ranks);
        let count = calls.iter().filter_map(|call| counts.get(&key(call)).copied()).sum();
        let sizes = MessageSizes::of(found.bytes, count, &[]);
        (found, sizes)
    };

    let mut found = Vec::new();
    for ((_, root, place), all) in alike {
        let communicators = Vec::from_iter(all.chunk_by(|a, b| a.members == b.members));
        match place.ok().filter(|groups| groups.count as usize == communicators.len()) {
            Some(groups) => found.push(sized(&all, root, Some(groups))),
            None => found.extend(communicators.iter().map(|calls| sized(calls, root, None))),
        }
    }
    found
}

/// `root` counts among the members. Without `groups`, all calls are on one communicator.
fn collective(
    calls: &[&Collective],
    root: Option<u32>,
    groups: Option<Groups>,
    ranks: u32,
) -> Found {
    let Collective { operation, members, .. } = calls[0];
    let kind = [Kind::Broadcast, Kind::Reduce, Kind::AllToAll][*operation as usize];
    let world = Groups { count: 1, size: ranks, stride: 1 };
    let root = if groups.is_some() { root } else { root.map(|at| members[at as usize]) };
    let mut found = Found::of(&Shape { root, ..Shape::new(kind, groups.unwrap_or(world)) }, ranks);
    if root.is_none() && kind != Kind::AllToAll {
        found.text =
            found.text.replacen("rank 0", "many roots", 1).replacen("member 0", "many roots", 1);
    }
    if groups.is_none() {
        found.text += &format!(" among {} ranks from rank {}", members.len(), members[0]);
        found.groups = None;
        found.members = Some(members.clone());
    }

    for Collective { members, root, bytes, .. } in calls {
        // One rank for each cell of the picture, with the share of the members that it stands for.
        let cells = members.chunk_by(|a, b| a / found.heat.pooled() == b / found.heat.pooled());
        let all =
            Vec::from_iter(cells.map(|cell| (cell[0], cell.len() as f64 / members.len() as f64)));
        let one = root.map_or(all.clone(), |root| vec![(root, 1.0)]);
        let (senders, receivers) = if kind == Kind::Reduce { (&all, &one) } else { (&one, &all) };
        for (from, to) in senders.iter().flat_map(|from| receivers.iter().map(move |to| (from, to)))
        {
            let is_to_itself = from.0 == to.0 && found.heat.pooled() == 1;
            found.heat.add(from.0, to.0, if is_to_itself { 0.0 } else { bytes * from.1 * to.1 });
        }
        found.bytes += bytes;
    }
    found
}
