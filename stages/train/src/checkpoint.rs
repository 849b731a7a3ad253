//! Checkpoints, and what a folder of results may be overwritten by.
//!
//! The order of windows, the dropout masks and the learning rate follow from the seed, the epoch
//! and the step. So these, the weights and the optimiser are all the state that there is.

use serde::{Deserialize, Serialize};
use smart_dataset::Store;
use smart_model::{Checkpoint, Learner, Weights};

use crate::saved::{CARD, FORMAT_VERSION};
use crate::{Card, Context, Epoch, Error, Provenance, Settings};

pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";

/// How far training has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    format_version: u32,
    settings: Settings,
    provenance: Provenance,
    /// Those that are over.
    pub(crate) epochs: Vec<Epoch>,
    /// The steps of the next one that are done, the sum of their losses, and their time.
    pub(crate) steps: usize,
    pub(crate) loss: f64,
    pub(crate) seconds: f64,
    /// That of the best epoch.
    pub(crate) blend: Vec<f64>,
}

/// The folder that a training writes to.
pub(crate) struct Folder<'a> {
    store: &'a Store,
    /// A checkpoint of the same training, and its content.
    resumed: Option<(Progress, Vec<u8>)>,
}

impl<'a> Folder<'a> {
    /// Refuses a folder with the results or the checkpoint of something else, unless told to
    /// overwrite it. The same settings on newer data replace what is there.
    pub(crate) fn claim(
        store: &'a Store,
        settings: &Settings,
        provenance: &Provenance,
        context: Context<'_>,
    ) -> Result<Self, Error> {
        let differs = |old: &Settings, source: &Provenance| {
            settings.difference(old).or_else(|| provenance.difference(source))
        };
        let refuse = |what: &str, difference: Option<String>| match difference {
            Some(difference) if !context.overwrite => Err(Error::Occupied(format!(
                "{store} holds {what} with {difference}; choose another folder, or pass --overwrite"
            ))),
            _ => Ok(()),
        };
        let tolerant = |error: smart_dataset::Error| match context.overwrite && error.is_bad_input()
        {
            true => Ok(()),
            false => Err(Error::from(error)),
        };
        match store.get_versioned::<Card>(CARD, FORMAT_VERSION) {
            Ok(old) => refuse("a model", differs(&old.settings, &old.provenance))?,
            Err(smart_dataset::Error::NotFound { .. }) => {}
            Err(error) => tolerant(error)?,
        }
        let mut resumed = None;
        match read(store) {
            Ok((old, bytes)) => {
                let difference = differs(&old.settings, &old.provenance);
                refuse("a checkpoint", difference.clone())?;
                if difference.is_none() && old.provenance.data == provenance.data {
                    resumed = Some((old, bytes));
                } else {
                    log::warn!(
                        "{} is of other data or settings; starting anew",
                        store.url_of(CHECKPOINT)
                    );
                }
            }
            Err(smart_dataset::Error::NotFound { .. }) => {}
            Err(error) => tolerant(error)?,
        }
        Ok(Self { store, resumed })
    }

    /// Brings `learner` to where the checkpoint is, if there is one. Returns the best weights too.
    pub(crate) fn resume(
        &mut self,
        learner: &mut dyn Learner,
        card: &Card,
    ) -> Result<(Progress, Weights), Error> {
        let Some((progress, bytes)) = self.resumed.take() else {
            let progress = Progress {
                format_version: FORMAT_VERSION,
                settings: card.settings.clone(),
                provenance: card.provenance.clone(),
                epochs: Vec::new(),
                steps: 0,
                loss: 0.0,
                seconds: 0.0,
                blend: card.blend.clone(),
            };
            return Ok((progress, learner.weights()));
        };
        let fitting = Checkpoint::read(&bytes, &learner.weights()).and_then(|checkpoint| {
            Some(checkpoint)
                .filter(|_| progress.blend.len() == card.blend.len())
                .ok_or("its blend does not fit".to_owned())
        });
        let Checkpoint { weights, best, moments } =
            fitting.map_err(|cause| self.store.damaged(CHECKPOINT, cause))?;
        learner.resume(&weights, moments);
        log::info!("resuming from the checkpoint, {}", progress.place());
        Ok((progress, best))
    }

    /// Replaces the checkpoint in one put. Every process has the same state, and the first writes.
    pub(crate) fn save(
        &self,
        learner: &dyn Learner,
        (progress, best): (&Progress, &Weights),
        context: Context<'_>,
    ) -> Result<(), Error> {
        if context.is_first() {
            let text =
                serde_json::to_string(progress).map_err(|e| self.store.damaged(CHECKPOINT, e))?;
            let (weights, moments) = (learner.weights(), learner.moments());
            self.store.put(
                CHECKPOINT,
                Checkpoint { weights, best: best.clone(), moments }.to_bytes(text),
            )?;
        }
        // No process may end before the checkpoint is whole: its launcher would end the writer.
        context.processes.all_reduce(&mut [0.0]);
        Ok(())
    }
}

impl Progress {
    pub(crate) fn place(&self) -> String {
        match self.steps {
            0 => format!("after epoch {}", self.epochs.len()),
            steps => format!("after step {steps} of epoch {}", self.epochs.len() + 1),
        }
    }

    /// The number of the epoch with the least validation error, or 0.
    pub(crate) fn best_epoch(&self) -> usize {
        let best =
            self.epochs.iter().min_by(|a, b| a.validation_mape.total_cmp(&b.validation_mape));
        best.map_or(0, |epoch| epoch.epoch)
    }
}

fn read(store: &Store) -> Result<(Progress, Vec<u8>), smart_dataset::Error> {
    let bytes = store.get(CHECKPOINT)?;
    let text = Checkpoint::progress(&bytes)
        .map_err(|cause| store.damaged(CHECKPOINT, format!("{cause}; --overwrite starts anew")))?;
    Ok((store.versioned(CHECKPOINT, text.as_bytes(), FORMAT_VERSION)?, bytes.into()))
}
