//! What one pass over a run's samples is to compute.

use std::rc::Rc;

use smart_dataset::Clock;
use smart_ingest::{Run, Samples, Topology};

use crate::bounds::JobWindows;
use crate::plan::{Cut, Span};
use crate::target::Target;

/// What a pass is to compute.
pub(crate) struct Pass<'a> {
    pub(crate) target: &'a Target<'a>,
    pub(crate) run: &'a Rc<Run>,
    pub(crate) jobs: &'a [JobWindows],
    pub(crate) spans: &'a [Span],
    pub(crate) cut: Cut,
    /// By file, the chunks to read; none for all.
    pub(crate) wanted: Vec<Option<Vec<(u32, u64)>>>,
    /// By router, as far as earlier passes saw them.
    pub(crate) clocks: &'a [Option<Clock>],
}

/// A run that has samples.
pub(crate) fn sampled(run: &Run) -> Option<(&Samples, &Topology)> {
    run.samples.as_ref().zip(run.topology.as_ref())
}
