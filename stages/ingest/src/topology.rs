//! A machine's ports.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use smart_core::{Error, Link, LinkKind, Names, RouterId, TerminalId};

pub(crate) const MAX_ROUTERS: u32 = 1 << 20;
pub(crate) const MAX_RADIX: u32 = 4096;
pub(crate) const MAX_PORTS: u64 = 1 << 22;
pub(crate) const MAX_TERMINALS: u32 = 1 << 24;

/// Every router port, sorted by router and port.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Topology {
    links: Vec<Link>,
    /// Router r's ports are `links[starts[r]..starts[r + 1]]`.
    starts: Vec<u32>,
}

impl Topology {
    /// Checks that no port or terminal comes twice and that links have two matching ends.
    pub(crate) fn named(mut links: Vec<Link>, names: &Names) -> Result<Self, Error> {
        links.sort_by_key(|link| (link.router, link.port));
        let routers =
            links.last().ok_or_else(|| Error::bad_input("it lists no router ports"))?.router.0 + 1;
        let starts = (0..=routers).map(|r| links.partition_point(|link| link.router.0 < r) as u32);
        let topology = Self { starts: starts.collect(), links };
        let mut terminals = HashMap::new();
        for (i, link) in topology.links.iter().enumerate() {
            let port = link.port;
            let near = (link.router, port);
            let name = || names.router_and_port(link.router, port);
            if topology.links.get(i + 1).is_some_and(|next| (next.router, next.port) == near) {
                return Err(Error::bad_input(format!("{} is listed twice", name())));
            }
            if let Some(other) = link.terminal.and_then(|id| terminals.insert(id, link.router)) {
                return Err(Error::bad_input(format!(
                    "{} has a terminal that is on router {} already",
                    name(),
                    names.router(other)
                )));
            }
            if let Some((router, port)) = link.peer {
                let far = topology.position(router, port).map(|at| topology.ports(router)[at]);
                if far.is_none_or(|far| far.peer != Some(near)) {
                    let cause = format!(
                        "leads to {}, which does not lead back",
                        names.router_and_port(router, port)
                    );
                    return Err(Error::bad_input(format!("{} {cause}", name())));
                }
            }
        }
        Ok(topology)
    }

    /// Every port.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// One more than the highest router id.
    pub fn routers(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    /// A router's ports; none for an unknown router.
    #[inline]
    pub fn ports(&self, router: RouterId) -> &[Link] {
        match self.starts.get(router.index()..router.index() + 2) {
            Some(&[start, end]) => &self.links[start as usize..end as usize],
            _ => &[],
        }
    }

    /// Where a router's first port is among [`Self::links`].
    pub(crate) fn first_port(&self, router: RouterId) -> usize {
        self.starts[router.index()] as usize
    }

    /// Where a port is among [`Self::ports`]: its number, unless the numbers have gaps.
    #[inline]
    pub(crate) fn position(&self, router: RouterId, port: u32) -> Option<usize> {
        let ports = self.ports(router);
        if ports.get(port as usize).is_some_and(|link| link.port == port) {
            return Some(port as usize);
        }
        ports.binary_search_by_key(&port, |link| link.port).ok()
    }
}

/// A port whose far end is known only by its router or terminal.
#[derive(Clone, Copy)]
pub(crate) struct HalfLink {
    pub(crate) router: RouterId,
    pub(crate) port: u32,
    pub(crate) kind: LinkKind,
    pub(crate) target: Option<u32>,
}

/// Joins the k-th link from a to b with the k-th from b to a, in the order of their ports.
pub(crate) fn wire(mut halves: Vec<HalfLink>) -> Result<Topology, Error> {
    halves.sort_by_key(|half| (half.router, half.port));
    let mut between: HashMap<(u32, u32), Vec<u32>> = HashMap::new();
    for half in halves.iter().filter(|half| half.kind != LinkKind::Terminal) {
        half.target.inspect(|&to| between.entry((half.router.0, to)).or_default().push(half.port));
    }
    let link = |&HalfLink { router, port, kind, target }: &HalfLink| {
        let mut link = Link { router, port, kind, peer: None, terminal: None };
        match target {
            Some(to) if kind != LinkKind::Terminal => {
                let nth = between[&(router.0, to)].partition_point(|&other| other < port);
                let far = between.get(&(to, router.0)).and_then(|ports| ports.get(nth));
                let far = far.ok_or_else(|| {
                    Error::bad_input(format!(
                        "router {router} has a link to router {to}, but none comes back; is \
                        the file cut?"
                    ))
                })?;
                link.peer = Some((RouterId(to), *far));
            }
            _ => link.terminal = target.map(TerminalId),
        }
        Ok(link)
    };
    Topology::named(halves.iter().map(link).collect::<Result<_, Error>>()?, &Names::default())
}
