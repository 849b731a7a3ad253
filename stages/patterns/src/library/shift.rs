//! Shifts around a ring by any distance, and along an open chain by one.

use rand::RngExt;

use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

pub(super) struct Shift;

/// The offset is stored as the shorter way round.
fn ring(groups: Groups, distance: u32) -> Shape {
    let offset = distance as i32 - if 2 * distance > groups.size { groups.size as i32 } else { 0 };
    Shape { offset: Some(offset), periodic: vec![true], ..Shape::new(Kind::Shift, groups) }
}

impl Pattern for Shift {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        let (to, size) = (member as i32 + shape.offset.unwrap_or(0), shape.groups.size as i32);
        if shape.periodic[0] || (0..size).contains(&to) {
            emit((0, member, to.rem_euclid(size) as u32));
        }
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let (size, mut shapes) = (probe.groups.size, Vec::new());
        for distance in (1..size).filter(|_| size > 2) {
            let target = |member: u32| (member + distance) % size;
            if probe.volume(|member| Some((member, target(member)))).is_some() {
                shapes.push(ring(probe.groups, distance));
            }
            let next =
                |member| Some((member, target(member))).filter(|edge| edge.0.abs_diff(edge.1) == 1);
            if [1, size - 1].contains(&distance) && probe.volume(next).is_some() {
                shapes.push(Shape { periodic: vec![false], ..ring(probe.groups, distance) });
            }
        }
        shapes
    }

    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape> {
        (groups.size > 2).then(|| ring(groups, random.random_range(1..groups.size)))
    }

    fn describe(&self, shape: &Shape) -> String {
        let end = if shape.periodic[0] { "" } else { " without wrap-around" };
        format!("shift by {}{end}", shape.offset.unwrap_or(0))
    }
}
