//! What every kind of forecaster does.

use serde::Serialize;
use serde::de::DeserializeOwned;
use smart_core::statistics::mean;
use smart_core::{Error, Nanos};

use crate::history::Past;

/// The durations of the iterations that follow a past.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// `[step][rank]`, from the next iteration on.
    pub steps: Vec<Vec<Nanos>>,
}

impl Forecast {
    /// By step, the mean over the ranks.
    pub fn means_ns(&self) -> Vec<Nanos> {
        self.steps.iter().map(|ranks| mean(ranks.iter().copied())).collect()
    }
}

/// Follows one job, and forecasts its coming iterations.
///
/// The same past gives the same forecast, whether it was observed an iteration at a time or all at
/// once. A kind that learns nothing needs only [`Self::forecast`].
pub trait Forecaster {
    /// Learns from what has happened since the last call.
    fn observe(&mut self, _past: Past<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// The iterations after `past`.
    fn forecast(&mut self, past: Past<'_>) -> Result<Forecast, Error>;

    /// What it has learnt.
    fn save(&self) -> State {
        State::default()
    }

    /// Returns to what [`Self::save`] gave, of a forecaster with the same settings.
    ///
    /// A network's optimiser starts afresh, so its later updates differ a little from the saver's.
    fn load(&mut self, _state: &State) -> Result<(), Error> {
        Ok(())
    }

    /// Lets [`Self::observe`] learn from the iterations from position `first` on.
    fn start_tuning(&mut self, _first: usize) {}

    /// The length of the past at which [`Self::observe`] next changes anything, if it ever does.
    fn next_update(&self) -> Option<usize> {
        None
    }

    /// One forecast for each past. A network is much faster on several at once.
    fn forecast_each(&mut self, pasts: &[Past<'_>]) -> Result<Vec<Forecast>, Error> {
        pasts.iter().map(|&past| self.forecast(past)).collect()
    }
}

/// What a forecaster has learnt, in a form that can be stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Everything but a network's weights, by name.
    pub values: serde_json::Map<String, serde_json::Value>,
    /// A network's weights, as a safetensors file.
    pub weights: Option<Vec<u8>>,
}

impl State {
    pub(crate) fn with(mut self, name: &str, value: &impl Serialize) -> Self {
        self.values.insert(name.to_owned(), serde_json::json!(value));
        self
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        let value = self.values.get(name).unwrap_or(&serde_json::Value::Null);
        T::deserialize(value).map_err(|cause| Error::damaged(format!("{name}: {cause}")))
    }
}
