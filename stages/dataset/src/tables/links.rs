//! `links`: every router port and what it leads to.

use smart_core::{Error, Link, LinkKind, RouterId, TerminalId};

use super::columns::{self, Columns};
use crate::Store;

/// Writes a run's file of the table.
pub fn write(store: &Store, path: &str, run: &str, links: &[Link]) -> Result<(), Error> {
    store.put(path, encode(store, path, run, links)?)
}

/// The content of such a file, which is to be stored at `path`.
pub fn encode(store: &Store, path: &str, run: &str, links: &[Link]) -> Result<Vec<u8>, Error> {
    Columns::of_run(run, links.len())
        .ids("router", links.iter().map(|link| link.router.0))
        .ids("port", links.iter().map(|link| link.port))
        .text("kind", links.iter().map(|link| link.kind.name()))
        .optional_ids("peer_router", links.iter().map(|link| link.peer.map(|peer| peer.0.0)))
        .optional_ids("peer_port", links.iter().map(|link| link.peer.map(|peer| peer.1)))
        .optional_ids("terminal", links.iter().map(|link| link.terminal.map(|id| id.0)))
        .bytes([], store, path)
}

/// Reads a run's file, which is sorted by router and port.
pub fn read(store: &Store, path: &str) -> Result<Vec<Link>, Error> {
    let mut links = Vec::new();
    columns::read(store, &[path.to_owned()], |rows| {
        let (router, port, kind) = (rows.ids("router")?, rows.ids("port")?, rows.text("kind")?);
        let peer_router = rows.optional_ids("peer_router")?;
        let peer_port = rows.optional_ids("peer_port")?;
        let terminal = rows.optional_ids("terminal")?;
        for i in 0..rows.len() {
            let unknown = || rows.damaged(format!("unknown link kind {:?}", kind.value(i)));
            links.push(Link {
                router: RouterId(router[i]),
                port: port[i],
                kind: LinkKind::from_name(kind.value(i)).ok_or_else(unknown)?,
                peer: peer_router[i].map(RouterId).zip(peer_port[i]),
                terminal: terminal[i].map(TerminalId),
            });
        }
        Ok(())
    })?;
    Ok(links)
}
