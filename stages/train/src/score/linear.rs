//! A model's linear predictor on a job that is in no dataset. It is quick enough for every update.

use smart_core::Error;
use smart_dataset::Counter;
use smart_dataset::tables::aggregates::Sampled;
use smart_forecast::kinds::Ensemble;
use smart_forecast::{Forecaster, History, Past, RollUps};

use crate::folder::model::Model;

impl Model {
    /// The iterations whose network a forecast of [`Self::linear`] reads.
    pub fn memory(&self) -> usize {
        let model = &self.card.settings.model;
        model.t_in_llm.max(model.t_in_gnn)
    }

    /// Its ridge as it was trained, or the rule of a kind that learns nothing.
    pub fn linear(&self) -> Box<dyn Forecaster> {
        self.without_network(self.card.settings.model.kind, &self.ridge, &self.card.settings)
    }

    /// The end of a past with the network beside it, for [`Self::linear`]. None if the model reads
    /// no counters, or if one of them was not sampled.
    pub fn with_roll_ups(
        &self,
        past: Past<'_>,
        sampled: &Sampled<'_>,
    ) -> Result<Option<History>, Error> {
        let Some(scaler) = &self.scaler else { return Ok(None) };
        let position =
            |wanted: &Counter| sampled.counters.iter().position(|counter| counter == wanted);
        let Some(kept) = scaler.counters.iter().map(position).collect::<Option<Vec<usize>>>()
        else {
            return Ok(None);
        };
        let select = |all: &Vec<f32>| RollUps { values: all.clone() }.select(&kept);

        let scale = scaler.for_sampling(sampled.interval_ns, sampled.bandwidths);
        let mut history = History::new(past.name());
        for iteration in &past.iterations()[past.len().saturating_sub(Ensemble::MEMORY)..] {
            let stored = sampled.roll_ups.get(&iteration.number()).map(select);
            history.push(iteration.clone())?;
            history.push_roll_ups(
                scale.standardised(stored.unwrap_or_else(|| RollUps::missing(kept.len()))),
            );
        }
        Ok(Some(history))
    }
}
