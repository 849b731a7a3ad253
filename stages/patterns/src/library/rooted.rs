//! Broadcast, and reduce, which is its mirror image.

use rand::RngExt;

use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

pub(super) struct Rooted(pub(super) Kind);

impl Rooted {
    fn edge(&self, root: u32, member: u32) -> Option<(u32, u32)> {
        let edge = if self.0 == Kind::Broadcast { (root, member) } else { (member, root) };
        (member != root).then_some(edge)
    }

    fn shape(&self, groups: Groups, root: u32) -> Option<Shape> {
        (groups.size > 2).then(|| Shape { root: Some(root), ..Shape::new(self.0, groups) })
    }
}

impl Pattern for Rooted {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        if let Some((from, to)) = shape.root.and_then(|root| self.edge(root, member)) {
            emit((0, from, to));
        }
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let is_root = |&root: &u32| probe.volume(|member| self.edge(root, member)).is_some();
        let roots = (0..probe.groups.size).filter(is_root);
        roots.filter_map(|root| self.shape(probe.groups, root)).collect()
    }

    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape> {
        self.shape(groups, random.random_range(0..groups.size))
    }

    fn describe(&self, shape: &Shape) -> String {
        let words = if self.0 == Kind::Broadcast { "broadcast from" } else { "reduce to" };
        let noun = if shape.groups.count == 1 { "rank" } else { "member" };
        format!("{words} {noun} {}", shape.root.unwrap_or(0))
    }
}
