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
