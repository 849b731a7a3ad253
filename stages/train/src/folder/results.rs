//! The files of scores, which `train` and `evaluate` both write.

use smart_core::Error;
use smart_dataset::Store;
use smart_dataset::tables::errors::{self, ScoredIteration};

use super::metrics::{METRICS, Metrics};

const CONFIG: &str = "config.toml";
/// The table of forecasts in a folder of results.
pub const PREDICTIONS: &str = "predictions.parquet";
/// The table of each predictor's errors. Results of format 1 have none.
pub const ERRORS: &str = "errors.parquet";

/// Every file of scores.
pub(crate) const NAMES: [&str; 4] = [CONFIG, PREDICTIONS, ERRORS, METRICS];

/// Files by name, as [`smart_dataset::Claim::commit`] takes them: one without content is removed.
pub(crate) type Files = Vec<(&'static str, Option<Vec<u8>>)>;

/// All but the predictions. The metrics come last, for scripts that wait for them.
pub(crate) fn files(
    errors: &[ScoredIteration],
    metrics: &Metrics,
    out: &Store,
) -> Result<Files, Error> {
    let config = toml::to_string(&metrics.settings).map_err(|error| out.damaged(CONFIG, error))?;
    Ok(vec![
        (CONFIG, Some(config.into())),
        (ERRORS, Some(errors::encode(out, ERRORS, errors)?)),
        (METRICS, Some(out.json(METRICS, metrics)?)),
    ])
}

/// For a model that was not scored, so that an earlier one's scores do not stay beside it.
pub(crate) fn none() -> Files {
    NAMES.map(|name| (name, None)).into()
}
