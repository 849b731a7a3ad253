//! The links table: the wiring of any machine, as CSV or Parquet.

use smart_core::{Error, Link, LinkKind, RouterId, TerminalId};

use crate::fields::shown;
use crate::header::Header;
use crate::table::{Cell, TableRow};
use crate::topology::{MAX_PORTS, MAX_RADIX, MAX_ROUTERS, MAX_TERMINALS};
use crate::{InputFile, Topology};

pub(crate) const COLUMNS: [&str; 3] = ["router", "port", "kind"];
const NULLS: [&str; 6] = ["na", "n/a", "null", "none", "-", "-1"];

pub(crate) fn read(file: &InputFile, header: &Header) -> Result<Topology, Error> {
    let mut links = Vec::new();
    file.each_row(header, |row| {
        if links.len() as u64 == MAX_PORTS {
            return Err(Error::bad_input(format!("there are over {MAX_PORTS} ports, the limit")));
        }
        links.push(link(header, row)?);
        Ok(())
    })?;
    Topology::new(links).map_err(|cause| file.error(cause))
}

fn link(header: &Header, row: &TableRow<'_>) -> Result<Link, Error> {
    let cells = row.cells(header)?;
    let cell = |name: &str| header.position(name).map_or(Cell::EMPTY, |at| cells[at]);
    let optional = |name: &str, limit: u32| match cell(name) {
        Cell::Number(-1.0, ..) => Ok(None),
        null if null.is_null(&NULLS) => Ok(None),
        given => given.id(name, limit).map(Some),
    };
    let required = |name: &str, limit: u32| {
        optional(name, limit)?.ok_or_else(|| Error::bad_input(format!("{name} is missing")))
    };

    let kind = cell("kind").text();
    let kind = LinkKind::from_name(&String::from_utf8_lossy(kind)).ok_or_else(|| {
        Error::bad_input(format!("kind is {}, not local, global or terminal", shown(kind)))
    })?;
    let router = RouterId(required("router", MAX_ROUTERS)?);
    let mut link =
        Link { router, port: required("port", MAX_RADIX)?, kind, peer: None, terminal: None };
    if kind == LinkKind::Terminal {
        link.terminal = Some(TerminalId(required("terminal", MAX_TERMINALS)?));
    } else if header.position("peer_router").is_none() {
        return Err(Error::bad_input("the header has no peer_router column"));
    } else if let Some(peer) = optional("peer_router", MAX_ROUTERS)? {
        link.peer = Some((RouterId(peer), required("peer_port", MAX_RADIX)?));
    }
    Ok(link)
}
