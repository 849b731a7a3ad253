//! A pointer to the model that is in use.

use serde::{Deserialize, Serialize};
use smart_core::Error;
use smart_dataset::{Store, optional};

/// The format of the pointer alone, whatever it points to.
const FORMAT_VERSION: u32 = 1;
const REMEDY: &str = "`smart nightly` repairs it. To edit it by hand, remove its `checksum`";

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

    /// The nightly job's record of its decisions, which lies beside it.
    pub const HISTORY: &str = "history.json";

    /// The pointer in a folder, if it has one.
    pub fn find(store: &Store) -> Result<Option<Self>, Error> {
        store.refresh("");
        optional(store.with_remedy(REMEDY).get_versioned(Self::FILE, FORMAT_VERSION))
    }

    /// Moves the pointer in one put.
    pub fn point(store: &Store, model: &str) -> Result<(), Error> {
        store.put_sealed(
            Self::FILE,
            &Self { format_version: FORMAT_VERSION, model: model.to_owned() },
        )
    }

    /// Fails for a nightly job's folder that has lost its pointer, or the model that it names.
    pub fn check_not_lost(store: &Store) -> Result<(), Error> {
        let lost = match Self::find(store)? {
            None if store.has(Self::HISTORY)? => Self::FILE.to_owned(),
            Some(Self { model, .. }) if store.within(&model)?.list("")?.is_empty() => model,
            _ => return Ok(()),
        };
        Err(store.with_remedy("`smart nightly` repairs it").missing(&lost))
    }

    /// The folder that `store` stands for: the one that its pointer names, or else itself.
    pub fn follow(store: &Store) -> Result<Store, Error> {
        match Self::find(store)? {
            Some(latest) => Ok(store.within(&latest.model)?),
            None => Ok(store.clone()),
        }
    }
}
