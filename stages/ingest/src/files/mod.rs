//! Files on disk or on S3, plain or packed, whole or in chunks.

mod chunks;
mod columns;
mod file;
mod folder;
mod tail;

pub use chunks::{Chunk, Chunks, Framing};
pub(crate) use chunks::{RECORD_HEADER, record_length};
pub(crate) use columns::{Column, Columns, Values};
pub use file::InputFile;
pub use folder::list;
pub(crate) use folder::{Folder, Input};
pub use tail::Tail;
