//! Matrices that are written bottom up, as EagerMap and ComDetective plot them.

use smart_core::traffic::Pair;

use super::tally::Tally;

/// Turns a matrix over that is symmetric with an empty diagonal only once its rows are reversed.
///
/// The pairs must be in the order of the rows, and within them of the columns.
pub(super) fn set_upright(tally: &mut Tally) {
    let (pairs, ranks) = (&tally.pairs, tally.ranks);
    let reversed = |rank: u32| ranks - 1 - rank;
    let volume = |from: u32, to: u32| {
        let at = pairs.binary_search_by_key(&(from, to), |pair| (pair.from, pair.to)).ok()?;
        Some(pairs[at].bytes)
    };
    let fits_reversed = |&Pair { from, to, bytes }: &Pair| {
        reversed(from) != to && volume(reversed(to), reversed(from)) == Some(bytes)
    };
    let fits_as_is =
        |&Pair { from, to, bytes }: &Pair| from != to && volume(to, from) == Some(bytes);
    if ranks < 3 || !pairs.iter().all(fits_reversed) || pairs.iter().all(fits_as_is) {
        return;
    }

    // An even sweep or shift has this symmetry too. It sends nothing to itself, or else every rank
    // does, and it stays near the diagonal.
    let distance = |row: &dyn Fn(u32) -> u32| -> f64 {
        pairs.iter().map(|pair| pair.bytes * f64::from(row(pair.from).abs_diff(pair.to))).sum()
    };
    let is_nearer = distance(&reversed) < distance(&|rank| rank);
    let is_dense = 2 * pairs.len() > (ranks as usize).pow(2);
    let to_self = pairs.iter().filter(|pair| pair.from == pair.to).count();
    if to_self > 0 && (to_self < ranks as usize || is_nearer || is_dense) {
        tally.pairs.iter_mut().for_each(|pair| pair.from = reversed(pair.from));
        let note = "its rows are in reverse order, since only so is it symmetric with an empty \
                    diagonal; read from the last line up";
        tally.notes.push(note.to_owned());
    } else if is_nearer {
        let note = "its rows may be in reverse order, since that would make it symmetric; read as \
                    it is, with rank 0 first";
        tally.notes.push(note.to_owned());
    }
}
