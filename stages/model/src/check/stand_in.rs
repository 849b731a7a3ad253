//! A model with GPT-2's layers and random weights, which cost what the real ones do.

use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};
use smart_core::Error;
use tempfile::TempDir;

use super::SEED;
use crate::download;
use crate::gpt2::MAPS;

const WIDTH: usize = 768;
const POSITIONS: usize = 1024;
/// The prompt's numbers. Every other word is read as the first of them.
const VOCABULARY: usize = 1000;
const LARGEST_WEIGHT: f32 = 0.07;

/// A folder that serves as `model.llm`.
pub(super) fn write(layers: usize) -> Result<TempDir, Error> {
    let folder =
        tempfile::tempdir().map_err(|e| Error::bad_input(e).at(std::env::temp_dir().display()))?;
    let shape = json!({
        "n_embd": WIDTH, "n_head": 12, "n_layer": layers, "n_positions": POSITIONS,
        "vocab_size": VOCABULARY, "layer_norm_epsilon": 1e-5,
    });
    let words: Map<String, Value> = (0..VOCABULARY).map(|id| (id.to_string(), id.into())).collect();
    let tokenizer = json!({
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "vocab": words, "unk_token": "0" },
    });
    for (name, content) in [(download::CONFIG, shape), (download::TOKENIZER, tokenizer)] {
        let path = folder.path().join(name);
        std::fs::write(&path, content.to_string())
            .map_err(|e| Error::bad_input(e).at(path.display()))?;
    }
    write_tensors(&folder.path().join(download::TENSORS), layers)?;
    Ok(folder)
}

fn write_tensors(path: &Path, layers: usize) -> Result<(), Error> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED);
    let mut tensors = Vec::new();
    let mut draw = |name: String, [rows, columns]: [usize; 2], centre: f32| {
        let values =
            (0..rows * columns).map(|_| centre + LARGEST_WEIGHT * random.random_range(-1.0..1.0));
        tensors.push((name, vec![rows, columns], Vec::from_iter(values)));
    };
    draw("wte.weight".to_owned(), [VOCABULARY, WIDTH], 0.0);
    draw("wpe.weight".to_owned(), [POSITIONS, WIDTH], 0.0);
    for layer in 0..layers {
        for (name, inputs, outputs) in MAPS {
            let (rows, centre) = if inputs == 0 { (1, 1.0) } else { (inputs * WIDTH, 0.0) };
            draw(format!("h.{layer}.{name}.weight"), [rows, outputs * WIDTH], centre);
            draw(format!("h.{layer}.{name}.bias"), [1, outputs * WIDTH], 0.0);
        }
    }

    let views = tensors.iter().map(|(name, shape, values)| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.expect("the shape fits"))
    });
    safetensors::serialize_to_file(views, None, path)
        .map_err(|e| Error::bad_input(e).at(path.display()))
}
