//! Router ports and what hangs on them.

use serde::{Deserialize, Serialize};

use crate::{RouterId, TerminalId};

/// What a port leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    /// A router of the same group.
    Local,
    /// A router of another group.
    Global,
    /// A compute node.
    Terminal,
}

impl LinkKind {
    /// Every kind, in the order of a router's ports.
    pub const ALL: [Self; 3] = [Self::Local, Self::Global, Self::Terminal];

    /// The name in the `links` table.
    pub fn name(self) -> &'static str {
        ["local", "global", "terminal"][self as usize]
    }

    /// The kind of that name, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }
}

/// One router port: a row of the `links` table and a node of the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The port's router.
    pub router: RouterId,
    /// The port's number on that router.
    pub port: u32,
    /// What the port leads to.
    pub kind: LinkKind,
    /// The router and port at the other end; none for terminal ports and unwired ones.
    pub peer: Option<(RouterId, u32)>,
    /// The compute node on a terminal port.
    pub terminal: Option<TerminalId>,
}

impl Link {
    /// A port's position among `links`, which are sorted by router and port.
    pub fn find(links: &[Self], router: RouterId, port: u32) -> Option<usize> {
        links.binary_search_by_key(&(router, port), |link| (link.router, link.port)).ok()
    }
}

/// What one port sent over a whole run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkTotal {
    /// The port's router.
    pub router: RouterId,
    /// What it leads to.
    pub kind: LinkKind,
    /// The number of that router or terminal.
    pub target: u32,
    /// Its traffic.
    pub bytes: f64,
    /// The time for which its buffers were full.
    pub stalled_ns: f64,
    /// The chunks that found them full.
    pub stalls: f64,
}

/// A set of ports, as one job sees the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkClass {
    /// Ports of local links.
    Local,
    /// Ports of global links.
    Global,
    /// Ports of the terminals that the job runs on.
    JobTerminals,
    /// Ports of every other terminal.
    OtherTerminals,
}

impl LinkClass {
    /// Every class, in the order of its discriminant.
    pub const ALL: [Self; 4] =
        [Self::Local, Self::Global, Self::JobTerminals, Self::OtherTerminals];

    /// The class of a port, given whether the job has a rank on it.
    pub fn of(kind: LinkKind, has_rank: bool) -> Self {
        match kind {
            LinkKind::Local => Self::Local,
            LinkKind::Global => Self::Global,
            LinkKind::Terminal if has_rank => Self::JobTerminals,
            LinkKind::Terminal => Self::OtherTerminals,
        }
    }

    /// The value of the `class` column.
    pub fn name(self) -> &'static str {
        ["local", "global", "job_terminals", "other_terminals"][self as usize]
    }

    /// The link kind of its ports.
    pub fn kind(self) -> LinkKind {
        LinkKind::ALL[(self as usize).min(2)]
    }
}

/// The statistics of a counter over a window, in the order of their columns.
pub const STATS: [&str; 6] = ["mean", "min", "max", "q25", "q75", "last"];
