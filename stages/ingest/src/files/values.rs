//! Arrow's arrays as numbers or texts.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, IntervalDayTimeType, Time32MillisecondType, Time64MicrosecondType,
    Time64NanosecondType, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::columns::Values;

pub(super) const SECOND_NS: i128 = 1_000_000_000;

pub(super) fn nanoseconds(unit: TimeUnit) -> i128 {
    match unit {
        Second => SECOND_NS,
        Millisecond => 1_000_000,
        Microsecond => 1_000,
        Nanosecond => 1,
    }
}

/// Times become nanoseconds, and timestamps count from the second `origin`.
///
/// `written_as` is the writer's type, which knows a duration where Parquet sees an integer.
pub(super) fn values(array: &dyn Array, written_as: &DataType, origin: i64) -> Values {
    // The origin goes before the rounding: a float holds today's date only to 256 ns.
    let origin = i128::from(origin) * SECOND_NS;
    let since = |unit| move |count: i64| (i128::from(count) * nanoseconds(unit) - origin) as f64;
    let lasting = |unit| move |count: i64| (i128::from(count) * nanoseconds(unit)) as f64;
    match array.data_type() {
        DataType::Float64 => numbers::<Float64Type>(array, |value| value),
        DataType::Float32 => numbers::<Float32Type>(array, f64::from),
        DataType::Float16 => numbers::<Float16Type>(array, f64::from),
        DataType::Int8 => numbers::<Int8Type>(array, f64::from),
        DataType::Int16 => numbers::<Int16Type>(array, f64::from),
        DataType::Int32 => numbers::<Int32Type>(array, f64::from),
        DataType::Int64 => match *written_as {
            DataType::Duration(unit) => numbers::<Int64Type>(array, lasting(unit)),
            DataType::Timestamp(unit, _) => numbers::<Int64Type>(array, since(unit)),
            _ => numbers::<Int64Type>(array, |value| value as f64),
        },
        DataType::UInt8 => numbers::<UInt8Type>(array, f64::from),
        DataType::UInt16 => numbers::<UInt16Type>(array, f64::from),
        DataType::UInt32 => numbers::<UInt32Type>(array, f64::from),
        DataType::UInt64 => numbers::<UInt64Type>(array, |value| value as f64),
        DataType::Decimal128(_, scale) => {
            numbers::<Decimal128Type>(array, |value| value as f64 / 10f64.powi((*scale).into()))
        }
        DataType::Timestamp(Millisecond, _) => {
            numbers::<TimestampMillisecondType>(array, since(Millisecond))
        }
        DataType::Timestamp(Microsecond, _) => {
            numbers::<TimestampMicrosecondType>(array, since(Microsecond))
        }
        DataType::Timestamp(Nanosecond, _) => {
            numbers::<TimestampNanosecondType>(array, since(Nanosecond))
        }
        // fastparquet writes a duration as a time of day, and DuckDB as an interval.
        DataType::Time32(Millisecond) => {
            numbers::<Time32MillisecondType>(array, |count| f64::from(count) * 1e6)
        }
        DataType::Time64(Microsecond) => {
            numbers::<Time64MicrosecondType>(array, lasting(Microsecond))
        }
        DataType::Time64(Nanosecond) => numbers::<Time64NanosecondType>(array, lasting(Nanosecond)),
        DataType::Interval(IntervalUnit::DayTime) => {
            numbers::<IntervalDayTimeType>(array, |span| {
                (f64::from(span.days) * 86_400e3 + f64::from(span.milliseconds)) * 1e6
            })
        }
        DataType::Utf8 => texts(array.as_string::<i32>().iter()),
        DataType::Binary => {
            texts(array.as_binary::<i32>().iter().map(|bytes| bytes.map(String::from_utf8_lossy)))
        }
        DataType::Boolean => texts(array.as_boolean().iter()),
        DataType::Null => Values::Numbers(vec![f64::NAN; array.len()]),
        // The error then names the type, if the column is read at all.
        other => Values::Texts(vec![format!("a value of type {other}"); array.len()]),
    }
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Values {
    let cells = array.as_primitive::<T>().iter();
    Values::Numbers(cells.map(|cell| cell.map_or(f64::NAN, &convert)).collect())
}

fn texts(cells: impl Iterator<Item = Option<impl ToString>>) -> Values {
    Values::Texts(cells.map(|cell| cell.map(|text| text.to_string()).unwrap_or_default()).collect())
}
