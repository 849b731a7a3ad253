//! The links table: the wiring of any machine, as CSV or Parquet.

use smart_dataset::{Link, LinkKind, RouterId, TerminalId};

use crate::fields::{self, Header, lines, shown};
use crate::topology::{MAX_RADIX, MAX_ROUTERS, MAX_TERMINALS};
use crate::{Error, InputFile, Topology};

pub(crate) const COLUMNS: [&str; 3] = ["router", "port", "kind"];

pub(crate) fn read(file: &InputFile, content: &[u8], header: &Header) -> Result<Topology, Error> {
    if let Some(cause) = header.repeated() {
        return Err(file.error_in_line(header.offset, cause));
    }
    let links = (lines(content, 0).filter(|line| header.is_row(line)))
        .map(|line| link(header, line.text).map_err(|cause| file.error_in_line(line.offset, cause)))
        .collect::<Result<_, _>>()?;
    Topology::new(links).map_err(|cause| file.error(cause))
}

fn link(header: &Header, line: &[u8]) -> Result<Link, String> {
    let row = header.split(line)?;
    let text = |name: &str| header.position(name).map_or(&b""[..], |at| row[at]);
    let optional = |name: &str, limit: u32| match text(name).to_ascii_lowercase().as_slice() {
        b"" | b"na" | b"n/a" | b"null" | b"none" | b"-" | b"-1" => Ok(None),
        _ => fields::id(fields::number(text(name)).map_err(|bad| bad.describe(name))?, name, limit)
            .map(Some),
    };
    let required =
        |name: &str, limit: u32| optional(name, limit)?.ok_or(format!("{name} is missing"));
    let kind = LinkKind::from_name(&String::from_utf8_lossy(text("kind")))
        .ok_or_else(|| format!("kind is {}, not local, global or terminal", shown(text("kind"))))?;
    let router = RouterId(required("router", MAX_ROUTERS)?);
    let mut link =
        Link { router, port: required("port", MAX_RADIX)?, kind, peer: None, terminal: None };
    if kind == LinkKind::Terminal {
        link.terminal = Some(TerminalId(required("terminal", MAX_TERMINALS)?));
    } else if header.position("peer_router").is_none() {
        return Err("the header has no peer_router column".to_owned());
    } else if let Some(peer) = optional("peer_router", MAX_ROUTERS)? {
        link.peer = Some((RouterId(peer), required("peer_port", MAX_RADIX)?));
    }
    Ok(link)
}
