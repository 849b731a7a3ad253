//! The transpose of a grid of rows and columns, which need not be square.

use super::grid;
use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::{Shape, divisors};
use crate::{Groups, Kind};

pub(super) struct Transpose;

fn edge(dims: &[u32], member: u32) -> Option<(u32, u32)> {
    let to = member % dims[1] * dims[0] + member / dims[1];
    (to != member).then_some((member, to))
}

impl Pattern for Transpose {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        edge(&shape.dims, member).into_iter().for_each(|(from, to)| emit((0, from, to)));
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let size = probe.groups.size;
        let grids = divisors(size).filter(|&rows| rows < size).map(|rows| vec![rows, size / rows]);
        let present = grids.filter(|dims| probe.volume(|member| edge(dims, member)).is_some());
        present.map(|dims| Shape { dims, ..Shape::new(Kind::Transpose, probe.groups) }).collect()
    }

    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape> {
        let dims = grid::draw(groups.size, 2, random)?;
        Some(Shape { dims, ..Shape::new(Kind::Transpose, groups) })
    }

    fn describe(&self, shape: &Shape) -> String {
        format!("{} transpose", shape.grid())
    }
}
