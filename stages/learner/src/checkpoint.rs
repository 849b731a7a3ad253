//! A network in the middle of training, as one safetensors file.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use smart_core::Error;

use crate::Weights;
use crate::weights::numbers;

const MOMENTS: [&str; 2] = ["moment_1", "moment_2"];

/// AdamW's state.
#[derive(Clone, Debug)]
pub struct Moments {
    /// How many steps it has taken.
    pub steps: usize,
    /// The first and the second moment of each weight's gradient.
    pub values: [Vec<f32>; 2],
}

/// Every tensor is flat, in the order of the network's matrices.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    /// The weights now.
    pub weights: Weights,
    /// Their running average.
    pub average: Weights,
    /// The weights that did best so far.
    pub best: Weights,
    /// None before the first step.
    pub moments: Option<Moments>,
}

impl Checkpoint {
    /// The file's content, with the trainer's own state as `progress`.
    pub fn to_bytes(&self, progress: String) -> Vec<u8> {
        let moments = self.moments.iter().flat_map(|adam| MOMENTS.into_iter().zip(&adam.values));
        let all = [
            ("weights", &self.weights.values),
            ("average", &self.average.values),
            ("best", &self.best.values),
        ];
        let views = all.into_iter().chain(moments).map(|(name, values)| {
            let view =
                TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values));
            (name, view.expect("the shape fits"))
        });
        let mut notes = HashMap::from([("progress".to_owned(), progress)]);
        notes
            .extend(self.moments.as_ref().map(|adam| ("steps".to_owned(), adam.steps.to_string())));
        safetensors::serialize(views, Some(notes)).expect("the header is small")
    }

    /// The `progress` of a file.
    pub fn progress(bytes: &[u8]) -> Result<String, Error> {
        note(bytes, "progress")?.ok_or_else(|| Error::damaged("it is no checkpoint"))
    }

    /// Reads the file of a network that has the matrices of `like`.
    pub fn read(bytes: &[u8], like: &Weights) -> Result<Self, Error> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|e| Error::damaged(format!("cut or damaged: {e}")))?;
        let flat = |name| numbers(&file, name, &[like.count()]);
        let weights =
            |name| flat(name).map(|values| Weights { layout: like.layout.clone(), values });
        let moments = note(bytes, "steps")?.map(|steps| {
            let steps =
                steps.parse().map_err(|_| Error::damaged("its count of steps is no number"))?;
            Ok::<_, Error>(Moments { steps, values: [flat(MOMENTS[0])?, flat(MOMENTS[1])?] })
        });
        // Formats 1 and 2 averaged nothing.
        let average = if file.tensor("average").is_ok() { "average" } else { "weights" };
        Ok(Self {
            weights: weights("weights")?,
            average: weights(average)?,
            best: weights("best")?,
            moments: moments.transpose()?,
        })
    }
}

/// Fails if a safetensors file is cut. An error is the cause.
pub fn check_safetensors(bytes: &[u8]) -> Result<(), Error> {
    SafeTensors::deserialize(bytes)
        .map(drop)
        .map_err(|e| Error::damaged(format!("cut or damaged: {e}")))
}

fn note(bytes: &[u8], key: &str) -> Result<Option<String>, Error> {
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|e| Error::damaged(format!("cut or damaged: {e}")))?;
    Ok(header.metadata().as_ref().and_then(|notes| notes.get(key)).cloned())
}
