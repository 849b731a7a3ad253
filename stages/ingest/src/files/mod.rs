//! Files on disk or on S3, plain or packed, whole or in chunks.

mod batches;
mod blocks;
mod chunks;
mod claims;
mod columns;
mod decoder;
mod file;
mod folder;
mod footer;
pub(crate) mod hive;
mod logged;
mod origin;
mod parts;
mod tail;
mod tree;
mod values;

pub use chunks::{Chunk, Chunks, Framing};
pub(crate) use chunks::{RECORD_HEADER, record_length};
pub(crate) use columns::{Column, Columns, Role, Values};
pub use file::InputFile;
pub use folder::list;
pub(crate) use folder::{Folder, Input};
pub(crate) use origin::{Origin, has_intervals, share_origin};
pub(crate) use parts::{join_partitions, join_parts};
pub use tail::Tail;
pub(crate) use tree::{Level, Tree};
