//! Reading single tensors of the pretrained model, without loading its whole file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;
use smart_core::Error;

use crate::download;

/// What `config.json` says.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Shape {
    pub(crate) n_embd: usize,
    pub(crate) n_head: usize,
    pub(crate) n_layer: usize,
    pub(crate) n_positions: usize,
    pub(crate) vocab_size: usize,
    pub(crate) layer_norm_epsilon: f32,
}

impl Shape {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let text =
            std::fs::read(path).map_err(|error| Error::bad_input(error).at(path.display()))?;
        let shape: Self = serde_json::from_slice(&text).map_err(|error| {
            Error::bad_input(format!("is no GPT-2 config: {error}")).at(path.display())
        })?;
        if shape.n_head == 0 || !shape.n_embd.is_multiple_of(shape.n_head) {
            return Err(Error::bad_input("n_embd is no multiple of n_head").at(path.display()));
        }
        Ok(shape)
    }
}

/// A model of the GPT-2 family on disk.
pub(crate) struct Pretrained {
    pub(crate) folder: PathBuf,
    pub(crate) shape: Shape,
    file: File,
    metadata: Metadata,
    /// Where the tensors start in the file.
    start: u64,
}

impl Pretrained {
    pub(crate) fn open(folder: &Path) -> Result<Self, Error> {
        let shape = Shape::read(&folder.join(download::CONFIG))?;
        let path = folder.join(download::TENSORS);
        let read = || -> std::io::Result<_> {
            let file = File::open(&path)?;
            let (metadata, start) = download::tensor_header(&file)?;
            Ok(Self { folder: folder.to_owned(), shape, file, metadata, start })
        };
        read().map_err(|error| {
            Error::bad_input(format!("is cut, or is no safetensors file: {error}"))
                .at(path.display())
        })
    }

    /// A whole tensor of `[rows, columns]`; a vector has one row.
    pub(crate) fn tensor(&self, name: &str, shape: [usize; 2]) -> Result<Vec<f32>, Error> {
        self.read(name, shape, 0..shape[0])
    }

    /// The embeddings of some words, as `[word][width]`.
    pub(crate) fn words(&self, ids: impl Iterator<Item = usize>) -> Result<Vec<f32>, Error> {
        let shape = [self.shape.vocab_size, self.shape.n_embd];
        let rows: Result<Vec<_>, _> =
            ids.map(|id| self.read("wte.weight", shape, id..id + 1)).collect();
        Ok(rows?.concat())
    }

    fn read(
        &self,
        name: &str,
        [rows, columns]: [usize; 2],
        wanted: std::ops::Range<usize>,
    ) -> Result<Vec<f32>, Error> {
        let failed =
            |cause| Error::bad_input(cause).at(self.folder.join(download::TENSORS).display());
        let info = self.metadata.info(name).or(self.metadata.info(&format!("transformer.{name}")));
        let info = info.filter(|info| {
            let fits = info.shape == [rows, columns] || rows == 1 && info.shape == [columns];
            info.dtype == Dtype::F32 && fits && wanted.end <= rows
        });
        let info = info
            .ok_or_else(|| failed(format!("it has no f32 tensor {name} of {rows} × {columns}")))?;
        let mut values = vec![0f32; wanted.len() * columns];
        let offset = self.start + (info.data_offsets.0 + 4 * wanted.start * columns) as u64;
        (self.file.read_exact_at(bytemuck::cast_slice_mut(&mut values), offset))
            .map_err(|error| failed(error.to_string()))?;
        Ok(values)
    }
}
