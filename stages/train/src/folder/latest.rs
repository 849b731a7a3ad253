//! A pointer to the model that is in use.

use serde::{Deserialize, Serialize};
use smart_dataset::{Store, optional};

use super::FORMAT_VERSION;
use crate::error::Error;

/// `latest.json`: a pointer that makes a folder stand for a model within it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Latest {
    format_version: u32,
    /// The model's folder, relative to the pointer.
    pub model: String,
}

impl Latest {
    /// Its name.
    pub const FILE: &str = "latest.json";

    /// The pointer in a folder, if it has one.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        Ok(optional(store.get_versioned(Self::FILE, FORMAT_VERSION))?)
    }

    /// Moves the pointer in one put.
    pub fn point(store: &Store, model: &str) -> Result<(), Error> {
        Ok(store.put_json(
            Self::FILE,
            &Self { format_version: FORMAT_VERSION, model: model.to_owned() },
        )?)
    }

    /// The folder that `store` stands for: the one that its pointer names, or else itself.
    pub fn follow(store: &Store) -> Result<Store, Error> {
        Ok(Self::find(store)?
            .map_or_else(|| Ok(store.clone()), |latest| store.within(&latest.model))?)
    }
}
