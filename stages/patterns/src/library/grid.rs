//! What stencils and sweeps share: the grids that a communicator's ranks can form.

use rand::seq::IndexedRandom;

use super::pattern::Random;
use crate::probe::Probe;
use crate::shape::divisors;

/// The usual volumes along one axis, each forward and backward. None where edges are missing.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub(super) extent: u32,
    pub(super) inner: [Option<f64>; 2],
    pub(super) wrap: [Option<f64>; 2],
}

/// The grids of up to `most` axes, slowest first, all of whose axes pass `fits`.
pub(super) fn grids(
    probe: &Probe<'_>,
    most: usize,
    fits: &dyn Fn(&Flow) -> bool,
) -> Vec<Vec<Flow>> {
    let mut partial = vec![(probe.groups.size, Vec::new())];
    let mut whole = Vec::new();
    let mut known = std::collections::HashMap::new();
    while let Some((rest, axes)) = partial.pop() {
        if rest == 1 {
            whole.push(axes);
            continue;
        }
        for extent in divisors(rest).filter(|&extent| extent == rest || axes.len() + 1 < most) {
            let stride = rest / extent;
            let flow =
                *known.entry((extent, stride)).or_insert_with(|| flow(probe, extent, stride));
            partial.extend(fits(&flow).then(|| (stride, [&axes[..], &[flow]].concat())));
        }
    }
    whole
}

fn flow(probe: &Probe<'_>, extent: u32, stride: u32) -> Flow {
    let both_ways = |edge: &dyn Fn(u32) -> (u32, u32)| {
        [probe.volume(|at| Some(edge(at))), probe.volume(|at| Some((edge(at).1, edge(at).0)))]
    };
    let place = |member: u32| member / stride % extent;
    let inner = both_ways(&|member| {
        let from = if place(member) + 1 == extent { member - stride } else { member };
        (from, from + stride)
    });
    let wrap = both_ways(&|member| {
        let first = member - place(member) * stride;
        (first + (extent - 1) * stride, first)
    });
    Flow { extent, inner, wrap }
}

/// Extents of at least 2 for so many axes, if they come out.
pub(super) fn draw(mut size: u32, axes: usize, random: &mut Random) -> Option<Vec<u32>> {
    let mut dims = Vec::new();
    for _ in 1..axes {
        let extent =
            *Vec::from_iter(divisors(size).filter(|&divisor| divisor < size)).choose(random)?;
        size /= extent;
        dims.push(extent);
    }
    Some([dims, vec![size]].concat())
}
