//! Training a model on a dataset, scoring it, and storing both.
//!
//! [`train`] fits a forecaster on the first part of each job, and scores it on the rest, as
//! [`evaluate`] does for a stored [`Model`]. Every process calls them alike; they meet in a
//! [`Collective`].
//!
//! ```
//! use smart_dataset::{Dataset, Store};
//! use smart_train::{Context, Selection, Settings, train};
//!
//! # let folder = "../../tests/fixtures/format1/dataset";
//! let dataset = Dataset::open(&Store::open(folder)?)?;
//! let mut settings = Settings::default();
//! settings.model.kind = smart_learner::Kind::Ridge;
//!
//! let out = Store::in_memory();
//! let metrics = train(&dataset, &Selection::default(), &settings, &out, Context::alone(1))?;
//! assert!(metrics.test["ridge"].mape < metrics.test["last"].mape);
//! # Ok::<(), smart_core::Error>(())
//! ```

mod communicators;
mod context;
mod data;
mod fit;
mod folder;
mod score;
mod settings;

pub use context::{Context, TRAINING};
pub use data::job::history;
pub use data::provenance::Provenance;
pub use data::select::{JobChoice, Selection, jobs};
pub use data::split::{Spans, Split};
pub use fit::train::{testable_runs, train};
pub use folder::FORMAT_VERSION;
pub use folder::card::ModelCard;
pub use folder::errors::Errors;
pub use folder::latest::Latest;
pub use folder::metrics::{Epoch, METRICS, Metrics, Score, Tuning};
pub use folder::model::Model;
pub use folder::occupied::{check_folder, finished};
pub use folder::results::{ERRORS, PREDICTIONS};
pub use folder::verify::verify;
pub use score::evaluate::{Scorable, evaluate, scorable};
pub use score::predict::{Prediction, predict, windows_needed};
pub use settings::{Aggregate, Config, HeldOut, Patience, Settings};
