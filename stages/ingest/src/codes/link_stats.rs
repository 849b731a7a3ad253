//! `dragonfly-link-stats`: the wiring, and what each link carried over the whole run.

use std::collections::{HashMap, HashSet};

use smart_core::{Error, LinkKind, LinkTotal, RouterId};

use crate::fields::{Fields, lines, shown};
use crate::topology::{HalfLink, MAX_RADIX, MAX_ROUTERS, MAX_TERMINALS, wire};
use crate::{InputFile, Topology};

const NAME: &str = "dragonfly-link-stats";

/// Whether the text is a link file, and if so whether it has port numbers.
pub(crate) fn has_ports(head: &[u8]) -> Option<bool> {
    lines(head, 0).take(10).find_map(|line| row(line.text).ok()).map(|row| row.has_port)
}

/// Without port numbers, a router's links are numbered by kind and then in file order. That is not
/// the order of its global ports, so those get no peer unless they all lead to one router.
pub(crate) fn read(file: &InputFile, content: &[u8]) -> Result<Topology, Error> {
    let (mut halves, mut numbered) = (Vec::new(), None);
    for line in lines(content, 0).filter(|line| line.text[0] != b'#') {
        match row(line.text) {
            Ok(row) if *numbered.get_or_insert(row.has_port) == row.has_port => {
                halves.extend(row.link)
            }
            Ok(_) => {
                return Err(file.error_in_line(line.offset, "the number of columns changes here"));
            }
            Err(_) if numbered.is_none() && !line.text[0].is_ascii_digit() => {}
            Err(cause) => return Err(file.error_in_line(line.offset, cause)),
        }
    }
    if numbered == Some(false) {
        halves.sort_by_key(|half| half.kind as u8);
        let mut next: HashMap<RouterId, u32> = HashMap::new();
        for half in &mut halves {
            let port = next.entry(half.router).or_default();
            (half.port, *port) = (*port, *port + 1);
        }
        // A link without its other end shows that the file is cut.
        wire(halves.clone()).map_err(|cause| file.error(cause))?;
        forget_uncertain_peers(&mut halves);
    }
    wire(halves).map_err(|cause| file.error(cause))
}

/// What the links of the run in a folder carried. Empty unless it has exactly one file that says so.
pub fn link_totals(folder: &str) -> Result<Vec<LinkTotal>, Error> {
    let mut files = crate::list(folder)?;
    files.retain(|file| file.base_name().starts_with(NAME) && !file.is_copy());
    let Ok([file]) = <[InputFile; 1]>::try_from(files) else { return Ok(Vec::new()) };
    let file = file.recognised()?;
    let content = file.read_all()?;
    let mut totals = Vec::<LinkTotal>::new();
    // The router and the counters of the last local row.
    let mut previous = None;
    for line in lines(&content, 0).filter(|line| line.text[0].is_ascii_digit()) {
        let read = row(line.text).and_then(|row| Ok((counters(line.text, row.has_port)?, row)));
        let (own, row) = read.map_err(|cause| file.error_in_line(line.offset, cause))?;
        let Some(HalfLink { router, kind, target: Some(target), .. }) = row.link else { continue };
        let mut found = Some(own);
        // Towards a higher router, CODES prints the counters of the next link. Those of the first such
        // link are in no row.
        if kind == LinkKind::Local && !row.has_port && target > router.0 {
            found = previous.replace((router, own)).filter(|it| it.0 == router).map(|it| it.1);
        }
        if let Some([bytes, stalled_ns, stalls]) = found {
            totals.push(LinkTotal { router, kind, target, bytes, stalled_ns, stalls });
        }
    }
    Ok(totals)
}

fn counters(line: &[u8], has_port: bool) -> Result<[f64; 3], Error> {
    let mut fields = Fields::new(line, b' ');
    fields.nth(4 + usize::from(has_port));
    let mut next = |name: &str| fields.number().map_err(|bad| Error::bad_input(bad.describe(name)));
    Ok([next("the traffic")?, next("the saturation")?, next("the stalled chunks")?])
}

fn forget_uncertain_peers(halves: &mut [HalfLink]) {
    let is_global = |half: &HalfLink| half.kind == LinkKind::Global;
    let mut first_targets = HashMap::new();
    let mut uncertain = HashSet::new();
    for half in halves.iter().filter(|half| is_global(half)) {
        if *first_targets.entry(half.router).or_insert(half.target) != half.target {
            uncertain.insert(half.router.0);
        }
    }
    for half in halves.iter_mut().filter(|half| is_global(half)) {
        half.target.take_if(|to| uncertain.contains(to) || uncertain.contains(&half.router.0));
    }
}

struct LinkLine {
    has_port: bool,
    /// None for a terminal's own end.
    link: Option<HalfLink>,
}

fn row(line: &[u8]) -> Result<LinkLine, Error> {
    let mut fields = Fields::new(line, b' ');
    let has_port = match fields.clone().count() {
        8 => false,
        9 => true,
        count => return Err(Error::bad_input(format!("{count} columns, where a link has 8 or 9"))),
    };
    let source = fields.id("source", MAX_TERMINALS)?;
    let port = if has_port { fields.id("port", MAX_RADIX)? } else { 0 };
    let source_type = fields.next().unwrap_or_default().to_ascii_uppercase();
    let target = fields.id("destination", MAX_TERMINALS)?;
    let kind = match fields.nth(1).unwrap_or_default().to_ascii_uppercase().as_slice() {
        b"L" => LinkKind::Local,
        b"G" => LinkKind::Global,
        b"CN" => LinkKind::Terminal,
        other => {
            return Err(Error::bad_input(format!(
                "the link type is {}, not L, G or CN",
                shown(other)
            )));
        }
    };
    let link = match source_type.as_slice() {
        b"T" => None,
        b"R" if source < MAX_ROUTERS => {
            Some(HalfLink { router: RouterId(source), port, kind, target: Some(target) })
        }
        b"R" => {
            return Err(Error::bad_input(format!(
                "router {source} is over the limit of {MAX_ROUTERS} routers"
            )));
        }
        other => {
            return Err(Error::bad_input(format!(
                "the source type is {}, not R or T",
                shown(other)
            )));
        }
    };
    Ok(LinkLine { has_port, link })
}
