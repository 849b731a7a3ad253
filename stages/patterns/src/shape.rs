//! A pattern with its parameters, but without its volumes.

use serde::Serialize;

/// The patterns of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// From each to each. An all-reduce looks the same.
    AllToAll,
    /// From a root to all others.
    Broadcast,
    /// From all others to a root.
    Reduce,
    /// Between the neighbours of a grid.
    Stencil,
    /// Across a grid, away from one corner.
    Sweep,
    /// To the rank a fixed distance on.
    Shift,
    /// From row r and column c to row c and column r.
    Transpose,
    /// Between ranks that differ in one bit.
    Butterfly,
}

impl Kind {
    pub(crate) const ALL: [Self; 8] = [
        Self::AllToAll,
        Self::Broadcast,
        Self::Reduce,
        Self::Stencil,
        Self::Sweep,
        Self::Shift,
        Self::Transpose,
        Self::Butterfly,
    ];
}

/// Equal sub-communicators that hold all ranks, or the world alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Groups {
    /// How many there are.
    pub count: u32,
    /// The ranks in each.
    pub size: u32,
    /// From one member to the next: 1 for blocks of ranks, and `count` for interleaved ones.
    pub stride: u32,
}

impl Groups {
    /// The world, and then every way to split it.
    pub(crate) fn all(ranks: u32) -> Vec<Self> {
        let split =
            |size: u32| [1, ranks / size].map(|stride| Self { count: ranks / size, size, stride });
        let mut all = Vec::from_iter(divisors(ranks).rev().flat_map(split));
        all.dedup();
        all
    }

    /// The world rank of a member of a group.
    pub(crate) fn rank(self, group: u32, member: u32) -> u32 {
        if self.stride == 1 { group * self.size + member } else { group + member * self.stride }
    }
}

/// A number's divisors from 2 up.
pub(crate) fn divisors(number: u32) -> impl DoubleEndedIterator<Item = u32> {
    let low =
        Vec::from_iter((1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor)));
    let high = Vec::from_iter(
        low.iter()
            .rev()
            .map(|divisor| number / divisor)
            .filter(|&divisor| divisor > number.isqrt()),
    );
    low.into_iter().chain(high).filter(|&divisor| divisor > 1)
}

/// Each kind uses some of the fields. Ranks count within a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    pub(crate) groups: Groups,
    /// From the slowest-varying axis.
    pub(crate) dims: Vec<u32>,
    /// By axis. An axis of extent 2 has no wrap-around of its own, and is not periodic here.
    pub(crate) periodic: Vec<bool>,
    pub(crate) diagonals: bool,
    pub(crate) root: Option<u32>,
    pub(crate) offset: Option<i32>,
}

impl Shape {
    pub(crate) fn new(kind: Kind, groups: Groups) -> Self {
        let (dims, periodic) = Default::default();
        Self { kind, groups, dims, periodic, diagonals: false, root: None, offset: None }
    }

    /// By axis, its extent and the distance between neighbours.
    pub(crate) fn axes(&self) -> impl Iterator<Item = (u32, u32)> {
        self.dims.iter().scan(self.groups.size, |stride, &extent| {
            *stride /= extent;
            Some((extent, *stride))
        })
    }

    /// Every edge in world ranks, with its strand: the edges that share a volume.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        let Groups { count, size, .. } = self.groups;
        (0..size).flat_map(move |member| {
            let mut emitted = Vec::new();
            self.kind.pattern().generate(self, member, &mut |edge| emitted.push(edge));
            emitted.into_iter().flat_map(move |(strand, from, to)| {
                let rank = move |group, member| self.groups.rank(group, member);
                (0..count).map(move |group| (strand, rank(group, from), rank(group, to)))
            })
        })
    }

    /// The dimensions, as in `4×4×2`.
    pub(crate) fn grid(&self) -> String {
        Vec::from_iter(self.dims.iter().map(u32::to_string)).join("×")
    }

    /// In words.
    pub(crate) fn text(&self) -> String {
        let Groups { count, size, stride } = self.groups;
        let pattern = self.kind.pattern().describe(self);
        match (count, stride) {
            (1, _) => pattern,
            (_, 1) => format!("{pattern} in {count} groups of {size} consecutive ranks"),
            _ => format!("{pattern} in {count} groups of {size} ranks, {stride} apart"),
        }
    }
}
