//! The ports of the machine, as one job sees them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use smart_learner::{Graph, RegionGraph, View};

/// The features of single ports. They are too many to hold, so they are fetched when needed.
pub trait PortWindows: Send + Sync {
    /// The port features of the iteration with that number, as `[port][feature]`.
    fn window(&self, iteration: u32) -> Result<Arc<[f32]>, smart_core::Error>;
}

/// The graph of ports, the job's place in it, and the source of their features.
pub struct Machine {
    graph: Arc<Graph>,
    /// By rank.
    ports: Vec<usize>,
    regions: Option<Arc<RegionGraph>>,
    windows: Box<dyn PortWindows>,
    /// By range of ranks. Examples can share a pass only if they share a view.
    views: Mutex<HashMap<Range<usize>, Arc<View>>>,
}

impl Machine {
    /// `ports` has each rank's port, and `regions` each port's region.
    pub fn new(
        graph: Graph,
        ports: Vec<usize>,
        regions: Option<Vec<usize>>,
        windows: Box<dyn PortWindows>,
    ) -> Self {
        let regions = regions.map(|of_port| Arc::new(RegionGraph::new(&graph, of_port)));
        Self { graph: Arc::new(graph), ports, regions, windows, views: Mutex::default() }
    }

    pub(crate) fn window(&self, iteration: u32) -> Result<Arc<[f32]>, smart_core::Error> {
        self.windows.window(iteration)
    }

    /// The machine as these ranks see it.
    pub(crate) fn view(&self, ranks: Range<usize>) -> Arc<View> {
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        let view = views.entry(ranks.clone()).or_insert_with(|| {
            let view = View::new(Arc::clone(&self.graph), self.ports[ranks].to_vec());
            Arc::new(view.with_regions(self.regions.clone()))
        });
        Arc::clone(view)
    }
}
