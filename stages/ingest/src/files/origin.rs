//! The origin of timestamps. Times are floats, which hold a date of today only to 256 ns.

use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_schema::DataType;
use smart_core::Error;

use super::columns::Values;
use super::decoder::Decoder;
use super::file::{Conversion, InputFile};
use super::values::SECOND_NS;
use crate::fields::normalised;

/// Below this, a float holds every nanosecond. Such timestamps are simulated times already.
const EXACT_NS: i128 = 1 << f64::MANTISSA_DIGITS;
const SCANNED_CELLS: usize = 1 << 17;

/// What became of some tables' times.
pub(crate) enum Origin {
    /// None of them are dates.
    Unmoved,
    /// They count from this date, in UTC.
    Moved(String),
    /// Some are dates and others are plain numbers, so all stay as they are.
    Mixed,
}

/// Lets the tables' timestamps count from the last whole second before the earliest of them.
///
/// Each table comes with the name of its column of times.
pub(crate) fn share_origin(mut tables: Vec<(&mut InputFile, &str)>) -> Result<Origin, Error> {
    let (mut earliest, mut has_numbers) = (None::<i128>, false);
    for (table, column) in &mut tables {
        for file in files_of(table) {
            let Some(mut decoder) = decoder_of(file)? else {
                has_numbers = true;
                continue;
            };
            match decoder.footer.timestamps(column) {
                Some(at) => earliest = earliest.into_iter().chain(least(&mut decoder, at)?).min(),
                None => has_numbers |= decoder.footer.rows > 0,
            }
        }
    }
    let Some(earliest) = earliest.filter(|&ns| ns >= EXACT_NS) else { return Ok(Origin::Unmoved) };
    if has_numbers {
        return Ok(Origin::Mixed);
    }

    let second = i64::try_from((earliest - 1) / SECOND_NS).unwrap_or(i64::MAX);
    for file in tables.iter_mut().flat_map(|(table, _)| files_of(table)) {
        file.conversion = Some(Conversion::ParquetSince(second));
    }
    let date = timestamp_s_to_datetime(second).map(|date| date.to_string());
    Ok(Origin::Moved(date.unwrap_or_else(|| format!("second {second}"))))
}

/// Whether a table's column of that name holds Parquet's intervals.
pub(crate) fn has_intervals(table: &InputFile, column: &str) -> Result<bool, Error> {
    let mut table = table.clone();
    let first = files_of(&mut table).first().map(|file| decoder_of(file)).transpose()?;
    let Some(decoder) = first.flatten() else { return Ok(false) };
    Ok(decoder.footer.fields.iter().any(|field| {
        normalised(field.name.as_bytes()) == column
            && matches!(field.written_as, DataType::Interval(_))
    }))
}

fn files_of(table: &mut InputFile) -> Vec<&mut InputFile> {
    match table.conversion {
        Some(Conversion::ParquetParts(ref mut parts)) => {
            parts.iter_mut().map(|part| &mut part.file).collect()
        }
        _ => vec![table],
    }
}

fn decoder_of(file: &InputFile) -> Result<Option<Decoder>, Error> {
    file.is_parquet().then(|| Decoder::new(file, 0, SCANNED_CELLS)).transpose()
}

/// At most a column's earliest timestamp, and within a microsecond of it.
fn least(decoder: &mut Decoder, column: usize) -> Result<Option<i128>, Error> {
    if let Some(noted) = decoder.footer.earliest(column) {
        return Ok(Some(noted));
    }
    // Spark's 96-bit timestamps come without statistics.
    let mut least = f64::NAN;
    loop {
        let batch = decoder.read()?;
        match &batch.all[column].values {
            Values::Numbers(times) if batch.rows > 0 => {
                least = times.iter().copied().fold(least, f64::min);
            }
            _ => return Ok((!least.is_nan()).then(|| least.next_down() as i128)),
        }
    }
}
