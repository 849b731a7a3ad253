//! All-to-all, and the all-reduce that a matrix cannot tell from it.

use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

pub(super) struct AllToAll;

impl Pattern for AllToAll {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        (0..shape.groups.size).filter(|&to| to != member).for_each(|to| emit((0, member, to)));
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let fits = probe.is_full && probe.groups.size > 2;
        Vec::from_iter(fits.then(|| Shape::new(Kind::AllToAll, probe.groups)))
    }

    fn draw(&self, groups: Groups, _: &mut Random) -> Option<Shape> {
        (groups.size > 2).then(|| Shape::new(Kind::AllToAll, groups))
    }

    fn describe(&self, _: &Shape) -> String {
        "all-to-all or all-reduce".to_owned()
    }
}
