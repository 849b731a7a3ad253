//! Stencils of one to four axes. Each set of axes that a step moves along is a strand.

use rand::RngExt;

use super::grid::{self, Flow};
use super::pattern::{Emit, Pattern, Random};
use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

const MAX_AXES: usize = 4;
/// Across a wall, codes still exchange a few empty buffers. Less than this share of the inner
/// volume is no wrap-around.
const WALL: f64 = 0.04;

pub(super) struct Stencil;

impl Pattern for Stencil {
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>) {
        let mut reached = vec![(0, member)];
        for (axis, ((extent, stride), &periodic)) in shape.axes().zip(&shape.periodic).enumerate() {
            let place = member / stride % extent;
            let up = (periodic || place + 1 < extent).then_some((place + 1) % extent);
            let down = (periodic || place > 0).then_some((place + extent - 1) % extent);
            for at in 0..if shape.diagonals { reached.len() } else { 1 } {
                let (strand, base) = (reached[at].0 | 1 << axis, reached[at].1 - place * stride);
                reached.extend(
                    [up, down].into_iter().flatten().map(|to| (strand, base + to * stride)),
                );
            }
        }
        reached[1..].iter().for_each(|&(strand, to)| emit((strand, member, to)));
    }

    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape> {
        let least = |[a, b]: [Option<f64>; 2]| Some(a?.min(b?));
        let wraps = |flow: &Flow| {
            flow.extent > 2 && least(flow.wrap) > least(flow.inner).map(|inner| WALL * inner)
        };
        let mut shapes = Vec::new();
        for axes in grid::grids(probe, MAX_AXES, &|flow| least(flow.inner).is_some()) {
            let (dims, periodic) = axes.iter().map(|flow| (flow.extent, wraps(flow))).unzip();
            let faces = Shape { dims, periodic, ..Shape::new(Kind::Stencil, probe.groups) };
            let corner = |member: u32| {
                let step = |to: u32, (extent, stride): (u32, u32)| match member / stride % extent {
                    0 => to + stride,
                    _ => to - stride,
                };
                Some((member, faces.axes().fold(member, step)))
            };
            let has_corners = axes.len() > 1 && probe.volume(corner).is_some();
            shapes.extend(has_corners.then(|| Shape { diagonals: true, ..faces.clone() }));
            shapes.push(faces);
        }
        shapes
    }

    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape> {
        let dims = grid::draw(groups.size, random.random_range(1..=MAX_AXES), random)?;
        let periodic = dims.iter().map(|&extent| extent > 2 && random.random()).collect();
        let diagonals = dims.len() > 1 && random.random_bool(0.25);
        Some(Shape { dims, periodic, diagonals, ..Shape::new(Kind::Stencil, groups) })
    }

    fn describe(&self, shape: &Shape) -> String {
        let periodic = shape.shown_periodic();
        let axes = (1..).zip(&periodic).filter(|(_, is)| **is).map(|(axis, _)| format!("{axis}"));
        let name = if shape.dims.len() == 1 {
            format!("1D stencil of {}", shape.grid())
        } else {
            format!("{} stencil", shape.grid())
        };
        let name = name + if shape.diagonals { " with diagonals" } else { "" };
        match Vec::from_iter(axes) {
            axes if axes.is_empty() => name,
            axes if axes.len() == periodic.len() => format!("periodic {name}"),
            axes => format!("{name} (periodic in axis {})", axes.join(" and ")),
        }
    }
}

impl Shape {
    /// An axis of extent 2 cannot show whether it wraps, so it is taken to if all others do.
    pub(crate) fn shown_periodic(&self) -> Vec<bool> {
        let axes = || self.dims.iter().zip(&self.periodic);
        let all = self.periodic.contains(&true) && axes().all(|(&extent, &is)| is || extent == 2);
        self.periodic.iter().map(|&is| is || all).collect()
    }
}
