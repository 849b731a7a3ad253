//! What a folder holds.

use smart_core::Error;
use smart_dataset::{Dataset, Store};
use smart_train::{Model, ModelCard};

/// A dataset or a model.
pub enum Stored {
    /// A dataset.
    Dataset {
        /// Its newest version.
        dataset: Dataset,
        /// The numbers of those that are kept.
        versions: Vec<u64>,
    },
    /// A model.
    Model {
        /// Its folder.
        store: Store,
        /// Its description.
        card: Box<ModelCard>,
    },
}

/// Opens whichever is there.
pub fn open(url: &str) -> Result<Stored, Error> {
    let store = Store::open(url)?;
    if let Some(dataset) = Dataset::find(&store)? {
        return Ok(Stored::Dataset { versions: dataset.versions()?, dataset });
    }
    let Some(model) = Model::find(&store)? else {
        let cause = "neither a dataset (manifest.json) nor a model (model.json) is here";
        return Err(Error::bad_input(cause).at(store));
    };
    Ok(Stored::Model { store, card: Box::new(model.card) })
}
