//! The butterfly of an FFT or of recursive doubling.

use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

/// Up to this size it is also a stencil with extents of 2, and is left to that if volumes differ
/// by stage. A larger one has a strand for each stage.
const AS_STENCIL: u32 = 16;

pub(super) struct Butterfly;

fn shape(groups: Groups) -> Option<Shape> {
    (groups.size >= 8 && groups.size.is_power_of_two()).then(|| Shape::new(Kind::Butterfly, groups))
}

impl Pattern for Butterfly {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        for stage in 0..shape.groups.size.ilog2() as usize {
            emit((
                if shape.groups.size > AS_STENCIL { stage } else { 0 },
                member,
                member ^ 1 << stage,
            ));
        }
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let has = |stage: u32| probe.volume(|member| Some((member, member ^ 1 << stage))).is_some();
        Vec::from_iter(shape(probe.groups).filter(|_| (0..probe.groups.size.ilog2()).all(has)))
    }

    fn draw(&self, groups: Groups, _: &mut Random) -> Option<Shape> {
        shape(groups)
    }

    fn describe(&self, _: &Shape) -> String {
        "butterfly".to_owned()
    }
}
