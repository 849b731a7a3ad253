//! Checkpoints of a training.
//!
//! The order of windows, the dropout masks and the learning rate follow from the seed, the epochs
//! and the step. So these, the weights, their average and the optimiser are all the state that
//! there is.

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Claim, Sealed, Store, optional, seal};
use smart_learner::{Checkpoint, Learner, Weights};

use super::FORMAT_VERSION;
use super::card::ModelCard;
use super::metrics::Epoch;
use crate::context::Context;
use crate::data::provenance::Provenance;
use crate::settings::Settings;

pub(crate) const CHECKPOINT: &str = "checkpoint.safetensors";
const REMEDY: &str = "--overwrite starts anew";

/// How far training has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) format_version: u32,
    pub(crate) settings: Settings,
    pub(crate) provenance: Provenance,
    /// The windows of a step. Older checkpoints have those of the settings.
    #[serde(default)]
    batch: Option<usize>,
    /// The epochs that are over.
    pub(crate) epochs: Vec<Epoch>,
    /// The steps of the next one that are done, the sum of their losses, and their time.
    pub(crate) steps: usize,
    pub(crate) loss: f64,
    pub(crate) seconds: f64,
    /// The blend's weights of the best epoch.
    pub(crate) blend: Vec<f64>,
}

/// The checkpoints of one training.
pub(crate) struct Checkpoints<'a> {
    store: Store,
    claim: &'a Claim,
    /// One that an earlier call of the same training left.
    resumed: Option<Stored>,
}

/// A checkpoint as it was read.
pub(crate) struct Stored {
    pub(crate) progress: Progress,
    /// Whether it has a checksum.
    pub(crate) is_checked: bool,
    bytes: Vec<u8>,
}

impl<'a> Checkpoints<'a> {
    /// Any other checkpoint in the folder will be replaced.
    pub(crate) fn open(
        store: &Store,
        claim: &'a Claim,
        settings: &Settings,
        provenance: &Provenance,
        is_first: bool,
    ) -> Result<Self, Error> {
        let mut resumed = match read(store) {
            Err(error) if error.is_bad_input() => {
                log::warn!("{} cannot be read; starting anew", store.url_of(CHECKPOINT));
                if is_first {
                    store.back_up_unless_sealed(CHECKPOINT)?;
                }
                None
            }
            other => other?,
        };
        let differs = |Stored { progress: old, .. }: &mut Stored| {
            let settings = settings.as_read_by(old.format_version, &old.settings);
            settings.difference(&old.settings).is_some() || old.provenance.data != provenance.data
        };
        if resumed.take_if(differs).is_some() {
            log::warn!("{} is of other data or settings; starting anew", store.url_of(CHECKPOINT));
        }
        Ok(Self { store: store.with_remedy(REMEDY), claim, resumed })
    }

    /// The format that the training was begun in. It goes on with the network of that format.
    pub(crate) fn format(&self) -> u32 {
        self.resumed.as_ref().map_or(FORMAT_VERSION, |stored| stored.progress.format_version)
    }

    /// The settings that the training goes on with: a checkpoint keeps the defaults of its release.
    pub(crate) fn settings(&self, given: &Settings) -> Settings {
        match &self.resumed {
            Some(Stored { progress, .. }) => {
                given.as_read_by(progress.format_version, &progress.settings)
            }
            None => given.clone(),
        }
    }

    /// The windows in a step of the training that goes on, whatever the number of GPUs is now.
    pub(crate) fn batch(&self) -> Option<usize> {
        let progress = &self.resumed.as_ref()?.progress;
        Some(progress.batch.unwrap_or(progress.settings.train.batch))
    }

    /// Brings `learner` to where the checkpoint is, if there is one. Returns the best weights too.
    pub(crate) fn resume(
        &mut self,
        learner: &mut dyn Learner,
        card: &ModelCard,
        batch: usize,
    ) -> Result<(Progress, Weights), Error> {
        let Some(Stored { progress, bytes, .. }) = self.resumed.take() else {
            let progress = Progress {
                format_version: FORMAT_VERSION,
                settings: card.settings.clone(),
                provenance: card.provenance.clone(),
                batch: Some(batch),
                epochs: Vec::new(),
                steps: 0,
                loss: 0.0,
                seconds: 0.0,
                blend: card.blend.clone(),
            };
            return Ok((progress, learner.weights()));
        };
        let checkpoint = Checkpoint::read(&bytes, &learner.weights())
            .map_err(|cause| self.store.damaged(CHECKPOINT, cause))?;
        if progress.blend.len() != card.blend.len() {
            return Err(self.store.damaged(CHECKPOINT, "its blend does not fit"));
        }
        let best = learner.resume_from(checkpoint);
        log::info!("resuming from the checkpoint, {}", progress.place());
        Ok((progress, best))
    }

    /// Replaces the checkpoint in one put. Every process has the same state, and the first writes.
    pub(crate) fn save(
        &self,
        learner: &mut dyn Learner,
        progress: &Progress,
        best: &Weights,
        context: Context<'_>,
    ) -> Result<(), Error> {
        if context.is_first() {
            // A training that has been overtaken need not run to its end.
            self.claim.check()?;
            let text = serde_json::to_string(&Sealed::new(progress));
            let text = text.map_err(|error| self.store.damaged(CHECKPOINT, error))?;
            let checkpoint = learner.checkpoint(best.clone());
            self.store.put(CHECKPOINT, seal(checkpoint.to_bytes(text)))?;
        }
        // No process may end before the checkpoint is complete: its launcher would end the writer.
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
}

/// A folder's checkpoint.
pub(crate) fn read(store: &Store) -> Result<Option<Stored>, smart_core::Error> {
    let Some(bytes) = optional(store.get(CHECKPOINT))? else { return Ok(None) };
    let store = store.with_remedy(REMEDY);
    let is_checked = store.check_seal(CHECKPOINT, &bytes)?;
    let text = Checkpoint::progress(&bytes).map_err(|cause| store.damaged(CHECKPOINT, cause))?;
    let progress = store.parse_versioned(CHECKPOINT, text.as_bytes(), FORMAT_VERSION)?;
    Ok(Some(Stored { progress, is_checked, bytes: bytes.into() }))
}
