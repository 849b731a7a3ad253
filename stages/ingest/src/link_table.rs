//! The links table: the wiring of any machine, as CSV or Parquet.

use smart_core::{Error, Link, LinkKind, Names, RouterId, TerminalId};

use crate::fields::shown;
use crate::header::Header;
use crate::labels::{id_of, in_order};
use crate::recorded::Naming;
use crate::table::{Cell, TableRow};
use crate::topology::{MAX_PORTS, MAX_RADIX, MAX_ROUTERS, MAX_TERMINALS};
use crate::{Chunk, InputFile, Topology};

const COLUMNS: [&str; 3] = ["router", "port", "kind"];
const NULLS: [&str; 6] = ["na", "n/a", "null", "none", "-", "-1"];

/// The header of a links table, with the usual names of its columns.
pub(crate) fn header(head: &Chunk, naming: &Naming) -> Option<Header> {
    let has_all = |names: &[String]| COLUMNS.iter().all(|key| names.iter().any(|name| name == key));
    let mut header = head.header_where(&|names| has_all(&naming.of_links(names)))?;
    header.names = naming.of_links(&header.names);
    Some(header)
}

pub(crate) fn read(file: &InputFile, header: &Header) -> Result<(Topology, Names), Error> {
    let names = names(file, header)?;
    let mut links = Vec::new();
    file.each_row(header, |row| {
        links.push(link(header, row, &names)?);
        Ok(())
    })?;
    let topology = Topology::named(links, &names).map_err(|cause| file.error(cause))?;
    Ok((topology, names))
}

fn is_null(cell: Cell<'_>) -> bool {
    matches!(cell, Cell::Number(-1.0, ..)) || cell.is_null(&NULLS)
}

/// Routers, ports and terminals go by name if any of their kind is no number that they could have.
fn names(file: &InputFile, header: &Header) -> Result<Names, Error> {
    let keys = ["router", "port", "terminal"];
    let positions = keys.map(|key| header.position(key));
    let mut rows = Vec::new();
    let mut are_named = [false; 3];
    file.each_row(header, |row| {
        if rows.len() as u64 == MAX_PORTS {
            return Err(Error::bad_input(format!("there are over {MAX_PORTS} ports, the limit")));
        }
        let cells = row.picked(header, &positions)?;
        for (at, limit) in [MAX_ROUTERS, MAX_RADIX, MAX_TERMINALS].into_iter().enumerate() {
            // A GUID or an interface index is a whole number too, but a large one.
            let is_name = |number: f64| number >= limit.into() && number.fract() == 0.0;
            are_named[at] |= !is_null(cells[at]) && cells[at].number("").map_or(true, is_name);
        }
        rows.push(cells.map(|cell| (!is_null(cell)).then(|| cell.text().to_vec())));
        Ok(())
    })?;

    let named =
        |at: usize| in_order(rows.iter().filter(|_| are_named[at]).flat_map(|row| &row[at]));
    let mut names = Names { routers: named(0), ports: Vec::new(), terminals: named(2) };
    let mut ports = Vec::<Vec<&[u8]>>::new();
    for row in rows.iter().filter(|_| are_named[1]) {
        if let [Some(router), Some(port), _] = row
            && let Ok(router) = id_of(&names.routers, Cell::Text(router), "", MAX_ROUTERS)
        {
            ports.resize(ports.len().max(router as usize + 1), Vec::new());
            ports[router as usize].push(port);
        }
    }
    names.ports = ports.into_iter().map(in_order).collect();
    Ok(names)
}

fn link(header: &Header, row: &TableRow<'_>, names: &Names) -> Result<Link, Error> {
    let cells = row.cells(header)?;
    let cell = |key: &str| header.position(key).map_or(Cell::EMPTY, |at| cells[at]);
    let required = |key: &str, names: &[String], limit: u32| match cell(key) {
        null if is_null(null) => Err(Error::bad_input(format!("{key} is missing"))),
        given => id_of(names, given, key, limit),
    };
    let end = |router_key: &str, port_key: &str| {
        let router = RouterId(required(router_key, &names.routers, MAX_ROUTERS)?);
        let ports = names.ports_of(router);
        Ok::<_, Error>((router, required(port_key, ports, MAX_RADIX)?))
    };

    let kind = cell("kind").text();
    let kind = LinkKind::from_name(&String::from_utf8_lossy(kind)).ok_or_else(|| {
        Error::bad_input(format!("kind is {}, not local, global or terminal", shown(kind)))
    })?;
    let (router, port) = end("router", "port")?;
    let mut link = Link { router, port, kind, peer: None, terminal: None };
    if kind == LinkKind::Terminal {
        link.terminal = Some(TerminalId(required("terminal", &names.terminals, MAX_TERMINALS)?));
    } else if header.position("peer_router").is_none() {
        return Err(Error::bad_input("the header has no peer_router column"));
    } else if !is_null(cell("peer_router")) {
        link.peer = Some(end("peer_router", "peer_port")?);
    }
    Ok(link)
}
