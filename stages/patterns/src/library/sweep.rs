//! Sweeps across two or three axes. The root is the corner that they start from.

use rand::RngExt;

use super::grid;
use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

pub(super) struct Sweep;

/// `backward` says by axis whether it starts at the far end.
fn shape(groups: Groups, dims: Vec<u32>, mut backward: impl FnMut(usize) -> bool) -> Shape {
    let shape =
        Shape { periodic: vec![false; dims.len()], dims, ..Shape::new(Kind::Sweep, groups) };
    let far = shape.axes().enumerate().filter(|(axis, _)| backward(*axis));
    let root = far.map(|(_, (extent, stride))| (extent - 1) * stride).sum();
    Shape { root: Some(root), ..shape }
}

impl Pattern for Sweep {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        for (axis, (extent, stride)) in shape.axes().enumerate() {
            let [place, start] = [member, shape.root.unwrap_or(0)].map(|at| at / stride % extent);
            if start == 0 && place + 1 < extent {
                emit((axis, member, member + stride));
            } else if start > 0 && place > 0 {
                emit((axis, member, member - stride));
            }
        }
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let grids = grid::grids(probe, 3, &|flow| flow.inner != [None; 2]);
        let mut shapes = Vec::new();
        for axes in grids.iter().filter(|axes| axes.len() > 1) {
            let flows = |corner: &usize| {
                (0..axes.len()).all(|at| axes[at].inner[corner >> at & 1].is_some())
            };
            for corner in (0..1 << axes.len()).filter(flows) {
                let dims = axes.iter().map(|flow| flow.extent).collect();
                shapes.push(shape(probe.groups, dims, |axis| corner >> axis & 1 == 1));
            }
        }
        shapes
    }

    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape> {
        let dims = grid::draw(groups.size, random.random_range(2..=3), random)?;
        Some(shape(groups, dims, |_| random.random()))
    }

    fn describe(&self, shape: &Shape) -> String {
        let noun = if shape.groups.count == 1 { "rank" } else { "member" };
        format!("{} sweep from {noun} {}", shape.grid(), shape.root.unwrap_or(0))
    }
}
