//! The pairs of ranks that `ipm_parse -html` lists in `map_data.txt`.

use std::collections::BTreeSet;

use smart_core::Error;

use super::edges::edges;
use super::tally::Tally;
use crate::InputFile;
use crate::header::Header;
use crate::table::Cell;

/// A pair has one row, with what its first rank sent and what that received.
pub(super) const COLUMNS: [&str; 4] = ["irank", "jrank", "data_tx", "data_rx"];
/// The regions that hold all others.
const WHOLE: [&[u8]; 2] = [b"whole", b"ipm_global"];

pub(super) fn read(file: &InputFile, header: &Header, tally: &mut Tally) -> Result<(), Error> {
    let names = ["region", "irank", "jrank", "data_tx", "data_rx", "nmsg_tx", "nmsg_rx"];
    let positions = names.map(|name| header.position(name));
    let mut regions = BTreeSet::new();
    file.each_row(header, |row| {
        let [region, ..] = row.picked(header, &positions)?;
        regions.insert(region.text().to_vec());
        Ok(())
    })?;
    let whole = WHOLE.into_iter().find(|name| regions.contains(*name));

    edges(file, tally, |visit| {
        file.each_row(header, |row| {
            let [region, first, second, sent, received, sends, receives] =
                row.picked(header, &positions)?;
            if whole.is_some_and(|whole| region.text() != whole) {
                return Ok(());
            }
            visit([first, second, sent, sends, Cell::EMPTY])?;
            // What a rank sends to itself, it also receives.
            if first.text() != second.text() {
                visit([second, first, received, receives, Cell::EMPTY])?;
            }
            Ok(())
        })
    })
}
