//! What a network sees of one moment of a job.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::View;

/// The past of some ranks at one iteration, normalised.
#[derive(Clone, Debug, Default)]
pub struct Example {
    /// Where the ranks sit. Models that read no ports need none.
    pub view: Option<Arc<View>>,
    /// The last windows, oldest first, each as `[port][feature]`.
    pub ports: Vec<Arc<[f32]>>,
    /// The last durations, as `[rank][step]`.
    pub history: Vec<f32>,
    /// The series that go through the language model.
    pub groups: Vec<Group>,
    /// By rank, its group.
    pub group_of: Vec<usize>,
    /// For training: what the network should add to the log of each forecast, and that error's
    /// weight in the loss, as `[rank][horizon]`.
    pub targets: Vec<(f32, f32)>,
    /// For training: the weight of the squared errors beside the absolute ones, both in units of
    /// [`Spec::spread`](crate::Spec::spread).
    pub squared: f32,
    /// For training.
    pub dropout: Option<Dropout>,
    /// For [`Branch::Mlp`](crate::Branch::Mlp), [`Self::FEATURES`] values that describe the job.
    pub features: Vec<f32>,
    /// For [`Branch::Graph`](crate::Branch::Graph), [`Self::LINKS`] values for each of the last
    /// windows: how far the means of the link classes lie from their usual values.
    pub links: Vec<f32>,
}

/// Ranks that share a pass through the language model.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Their mean history.
    pub series: Vec<f32>,
    /// Its minimum, maximum and median, in percent of its mean.
    pub statistics: [u32; 3],
}

/// Which parts of the embeddings are dropped. Ranks are too alike to be dropped separately.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    /// The probability of each part.
    pub rate: f32,
    /// Decides the mask.
    pub seed: u64,
}

impl Example {
    /// Room for all that the ridge reads, of as many counters as it does.
    pub const FEATURES: usize = 160;
    /// Room for two statistics of 16 counters in four classes of links.
    pub const LINKS: usize = 128;

    /// Where its ranks sit. It panics on an example without ports.
    pub fn view(&self) -> &View {
        self.view.as_deref().expect("a model that reads ports is given a view")
    }

    /// The factors of a branch's embedding.
    pub fn mask(&self, branch: usize, width: usize) -> Vec<f32> {
        let Some(Dropout { rate, seed }) = self.dropout else { return vec![1.0; width] };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_add(branch as u64));
        (0..width).map(|_| f32::from(random.random::<f32>() >= rate) / (1.0 - rate)).collect()
    }

    /// The newest features of each rank's own port.
    pub fn rank_ports(&self, features: usize) -> impl Iterator<Item = f32> {
        let newest = &self.ports[self.ports.len() - 1];
        self.view()
            .ports
            .iter()
            .flat_map(move |port| &newest[port * features..][..features])
            .copied()
    }
}
