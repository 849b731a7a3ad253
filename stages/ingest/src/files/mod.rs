//! Files on disk or on S3, plain or packed, whole or in chunks.

mod chunks;
mod file;
mod folder;
mod parquet_text;

pub use chunks::{Chunk, Chunks, Framing};
pub(crate) use chunks::{MAX_LINE, RECORD_HEADER, record_length};
pub use file::InputFile;
pub(crate) use folder::{Folder, Input};
