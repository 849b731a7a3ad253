//! GPT-2 in memory. The trials of a sweep and the jobs of a run load it once.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use burn::tensor::backend::Backend;
use smart_core::Error;
use smart_learner::Config;
use tokenizers::Tokenizer;

use crate::download;
use crate::gpt2::Gpt2;
use crate::pretrained::Pretrained;
use crate::tensors::{Matrix, matrix};

const MAX_PERCENT: u32 = 999;

/// The one that was loaded last, with what it was loaded from.
static NEWEST: Mutex<Option<(String, Arc<dyn Any + Send + Sync>)>> = Mutex::new(None);

pub(crate) struct Loaded<B: Backend> {
    pub(crate) gpt2: Gpt2<B>,
    tokenizer: Tokenizer,
    /// The numbers that are one token, in order.
    pub(crate) numbers: Vec<u32>,
    /// Theirs, as `[number, width]`.
    pub(crate) embeddings: Matrix<B>,
}

impl<B: Backend> Loaded<B> {
    pub(crate) fn of(
        files: &Pretrained,
        config: &Config,
        device: &B::Device,
    ) -> Result<Arc<Self>, Error> {
        let written = files.folder.join(download::TENSORS).metadata().and_then(|it| it.modified());
        let key = (&files.folder, written.ok(), config.llm_layers, config.llm_precision, device);
        let key = format!("{key:?}");
        let mut newest = NEWEST.lock().unwrap_or_else(PoisonError::into_inner);
        // Any other is dropped first, to make room.
        let same = newest.take().filter(|it| it.0 == key).and_then(|it| it.1.downcast().ok());
        let loaded = match same {
            Some(loaded) => loaded,
            None => Arc::new(Self::read(files, config, device)?),
        };
        *newest = Some((key, Arc::clone(&loaded) as _));
        Ok(loaded)
    }

    fn read(files: &Pretrained, config: &Config, device: &B::Device) -> Result<Self, Error> {
        let path = files.folder.join(download::TOKENIZER);
        let tokenizer =
            Tokenizer::from_file(&path).map_err(|it| Error::bad_input(it).at(path.display()))?;
        let (mut numbers, mut ids) = (Vec::new(), Vec::new());
        for number in 0..=MAX_PERCENT {
            if let [id] = encode(&tokenizer, files, &format!(" {number}"))?[..] {
                numbers.push(number);
                ids.push(id);
            }
        }
        if numbers.is_empty() {
            let cause = "is no GPT-2 tokenizer: it has no numbers";
            return Err(Error::bad_input(cause).at(path.display()));
        }
        let embeddings = matrix(files.words(ids.into_iter())?, files.shape.n_embd, device);
        Ok(Self { gpt2: Gpt2::load(files, config, device)?, tokenizer, numbers, embeddings })
    }

    /// The tokens of a text, of which there is at least one.
    pub(crate) fn tokens(&self, files: &Pretrained, text: &str) -> Result<Vec<usize>, Error> {
        let tokens = Some(encode(&self.tokenizer, files, text)?).filter(|it| !it.is_empty());
        let place = files.folder.join(download::TOKENIZER);
        tokens.ok_or_else(|| Error::bad_input("it has no token for the prompt").at(place.display()))
    }
}

fn encode(tokenizer: &Tokenizer, files: &Pretrained, text: &str) -> Result<Vec<usize>, Error> {
    let failed =
        |error| Error::bad_input(error).at(files.folder.join(download::TOKENIZER).display());
    let encoding = tokenizer.encode(text, false).map_err(failed)?;
    Ok(encoding.get_ids().iter().map(|&id| id as usize).collect())
}
