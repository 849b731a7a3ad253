//! A table of durations by client, which the director's `load-records-csv` names.

use std::collections::BTreeMap;
use std::path::Path;

use smart_core::{Error, Nanos};

use crate::fields::MAX_LINE;
use crate::files::Input;

const COLUMNS: [&str; 2] = ["client", "value"];
const NULLS: [&str; 5] = ["na", "nan", "null", "inf", "-inf"];

/// By client, its values in the order of the rows. A row without a finite value is passed over.
pub fn read_records(path: &Path, last_client: u32) -> Result<BTreeMap<u32, Vec<Nanos>>, Error> {
    let Input::File(file) = Input::at(&path.to_string_lossy())? else {
        return Err(Error::bad_input("is a folder").at(path.display()));
    };
    let file = file.recognised()?;
    let Some(header) = file.head(MAX_LINE)?.header(&COLUMNS) else {
        return Err(file.error("there is no header with the columns client and value"));
    };

    let positions = COLUMNS.map(|name| header.position(name));
    let mut by_client = BTreeMap::<u32, Vec<Nanos>>::new();
    file.each_row(&header, |row| {
        let [client, value] = row.picked(&header, &positions)?;
        if !value.is_null(&NULLS) {
            by_client
                .entry(client.id("client", last_client + 1)?)
                .or_default()
                .push(value.number("value")?);
        }
        Ok(())
    })?;
    Ok(by_client)
}
