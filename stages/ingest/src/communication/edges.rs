//! A list of edges. Those of a collective's kind are gathered by communicator.

use std::collections::{BTreeMap, BTreeSet};

use smart_core::Error;
use smart_core::traffic::Operation;

use super::tally::{Amount, Tally, rank, volume};
use crate::InputFile;
use crate::fields::{normalised, shown};
use crate::table::Cell;

/// Takes an edge's source, destination, bytes, count and kind.
pub(super) type Visit<'a> = dyn FnMut([Cell<'_>; 5]) -> Result<(), Error> + 'a;

/// `each_edge` goes through the file.
pub(super) fn edges(
    file: &InputFile,
    tally: &mut Tally,
    each_edge: impl FnOnce(&mut Visit<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    // By operation and root: the ranks that take part, and what they send.
    let mut stars: BTreeMap<(Operation, u32), (BTreeSet<u32>, Amount)> = BTreeMap::new();
    let (mut internal, mut exchanged, mut lowest) = (0, Vec::new(), u32::MAX);
    each_edge(&mut |[from, to, bytes, count, kind]| {
        let kind = kind.text();
        let (from, to) = (rank(from, "source")?, rank(to, "destination")?);
        let amount = Amount::counted(volume(bytes, "bytes")?, count);
        tally.ranks = tally.ranks.max(from.max(to) + 1);
        lowest = lowest.min(from).min(to);
        let key = match normalised(kind).replace('_', "").trim_start_matches("mpi") {
            "" | "p2p" | "pt2pt" | "pointtopoint" | "send" | "e" | "put" | "get" | "collective"
            | "coll" | "c" => return tally.counted_pair(from, to, amount),
            "broadcast" | "bcast" | "scatter" | "o2a" => (Operation::Broadcast, from),
            "reduce" | "gather" | "a2o" => (Operation::Reduce, to),
            "alltoall" | "allreduce" | "allgather" | "a2a" => {
                exchanged.push((from, to, amount));
                (Operation::AllToAll, from)
            }
            "internal" | "i" => {
                internal += 1;
                return Ok(());
            }
            _ => {
                let known =
                    "p2p, collective, broadcast, reduce, all_to_all, all_reduce or internal";
                return Err(Error::bad_input(format!("kind is {}, not {known}", shown(kind))));
            }
        };
        let star = stars.entry(key).or_default();
        star.0.extend([from, to]);
        star.1.add(amount);
        Ok(())
    })?;
    // A rank on several communicators has more peers than any of them. The search sorts that out.
    let peers = |rank: &u32| stars.get(&(Operation::AllToAll, *rank)).map(|star| &star.0);
    let is_closed = |members: &BTreeSet<u32>| members.first().and_then(peers) == Some(members);
    if !(0..tally.ranks).filter_map(|rank| peers(&rank)).all(is_closed) {
        stars.retain(|key, _| key.0 != Operation::AllToAll);
        exchanged
            .into_iter()
            .try_for_each(|(from, to, amount)| tally.counted_pair(from, to, amount))
            .map_err(|cause| file.error(cause))?;
    }
    for ((operation, root), (members, amount)) in stars {
        tally.collective(operation, Vec::from_iter(members), root, amount);
    }
    let note = || format!("left out {internal} internal edges, which repeat the collectives");
    tally.notes.extend((internal > 0).then(note));
    let note = "no edge names rank 0, which counts as silent; if the list numbers the ranks from \
                1, subtract 1 from each";
    tally.notes.extend((lowest == 1).then(|| note.to_owned()));
    if tally.ranks == 0 { Err(file.error("has no edges")) } else { Ok(()) }
}
