//! The learned guide: which kinds a matrix holds, and at what volume.

use rayon::prelude::*;
use smart_core::traffic::Traffic;
use smart_dataset::Store;
use smart_model::{Tagged, Tagger};

use crate::features::{FEATURES, features, mean_volume};
use crate::mixture::mixture;
use crate::residual::Graph;
use crate::search::Search;
use crate::{Belief, Kind};

/// The mixtures that it learns from, as far as their ranks add up to no more than `TOTAL_RANKS`.
const MIXTURES: std::ops::RangeInclusive<u32> = 400..=6000;
const TOTAL_RANKS: u32 = 1 << 20;
const WEIGHTS: &str = "guide.safetensors";

/// A network for one rank count.
pub struct Guide(Tagger);

impl Guide {
    /// The one in `cache`, or else a new one, which is put there.
    pub fn for_ranks(ranks: u32, cache: Option<&Store>) -> Self {
        let name = format!("guide-{}-{ranks}", env!("CARGO_PKG_VERSION"));
        let cache = cache.and_then(|cache| cache.within(&name).ok());
        let mut tagger = Tagger::new(FEATURES, Kind::ALL.len());
        let stored = cache.as_ref().and_then(|cache| cache.read_results(|at| at.get(WEIGHTS)).ok());
        if stored.is_some_and(|bytes| tagger.weights.read(&bytes).is_ok()) {
            return Self(tagger);
        }

        let count = (TOTAL_RANKS / ranks).clamp(*MIXTURES.start(), *MIXTURES.end());
        log::info!("training the guide for {ranks} ranks on {count} mixtures");
        let cases: Vec<Tagged> =
            (0..count).into_par_iter().map(|seed| case(ranks.max(3), seed)).collect();
        tagger.fit(&cases);
        let files = vec![(WEIGHTS, Some(tagger.weights.to_bytes()))];
        if let Some(Err(error)) = cache.map(|cache| cache.replace(files)) {
            log::warn!("the guide is not cached: {error}");
        }
        Self(tagger)
    }

    /// In the order of [`Kind::ALL`].
    pub(crate) fn beliefs(&self, traffic: &Traffic, search: &mut Search<'_>) -> Vec<Belief> {
        let outputs = self.0.predict(&features(traffic, search));
        let mean = mean_volume(traffic);
        let belief = |(kind, (probability, log)): (Kind, (f32, f32))| Belief {
            kind,
            probability,
            scale: mean * f64::from(log).exp(),
        };
        Kind::ALL.into_iter().zip(outputs).map(belief).collect()
    }
}

fn case(ranks: u32, seed: u32) -> Tagged {
    let (traffic, patterns) = mixture(ranks, seed.into());
    let log_scale = |kind: Kind| {
        let volumes =
            patterns.iter().filter(|(shape, _)| shape.kind == kind).map(|(_, bytes)| *bytes);
        volumes.reduce(f64::max).map(|scale| (scale / mean_volume(&traffic)).ln() as f32)
    };
    (features(&traffic, &mut Search::new(&Graph::new(&traffic))), Kind::ALL.map(log_scale).to_vec())
}
