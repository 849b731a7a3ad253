//! Numbers for the things that a table gives by name.

use smart_core::Error;

use crate::fields::shown;
use crate::table::Cell;

/// Names without repeats, in the order that numbers them: `leaf-2` comes before `leaf-10`.
pub(crate) fn in_order(names: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<String> {
    let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
    let mut names = Vec::from_iter(names.into_iter().map(|name| text(name.as_ref())));
    names.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names.dedup();
    names
}

/// The number of a cell's name among `names`, which are [`in_order`]. Where there are none, the cell
/// is a number below `limit` itself.
pub(crate) fn id_of(
    names: &[String],
    cell: Cell<'_>,
    what: &str,
    limit: u32,
) -> Result<u32, Error> {
    if names.is_empty() {
        return cell.id(what, limit);
    }
    let name = String::from_utf8_lossy(cell.text());
    match names.binary_search_by(|known| (known.len(), &**known).cmp(&(name.len(), &name))) {
        Ok(at) if at < limit as usize => Ok(at as u32),
        Ok(_) => {
            Err(Error::bad_input(format!("there are over {limit} names of a {what}, the limit")))
        }
        Err(_) => Err(Error::bad_input(format!(
            "{what} {} is not in the table of links",
            shown(cell.text())
        ))),
    }
}
