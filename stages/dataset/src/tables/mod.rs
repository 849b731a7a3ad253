//! The Parquet tables, each with its writer and reader.

pub mod aggregates;
pub mod areas;
mod columns;
mod encodings;
pub mod errors;
mod features;
pub mod iterations;
pub mod links;
mod pages;
pub mod plain;
pub mod predictions;
pub mod windows;

pub(crate) use columns::decode;
pub use features::Features;
