//! A YAML or JSON document as a tree of texts that know their lines.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser};
use smart_core::Error;

const MAX_DEPTH: usize = 32;
/// Nodes and bytes of text, with each alias counted as its copy.
const MAX_WEIGHT: usize = 4 << 20;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) line: u64,
    pub(super) content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// What is wrong, and in which line.
pub(super) struct Fault {
    pub(super) line: u64,
    pub(super) cause: String,
}

impl Node {
    pub(super) fn parse(text: &str) -> Result<Self, Fault> {
        let events = Parser::new_from_str(text);
        let mut reader = Reader { events, anchors: HashMap::new(), weight: 0, line: 1 };
        let root = reader.document();
        root.map_err(|error| Fault { line: reader.line, cause: error.cause })
    }

    /// None unless it is a map.
    pub(super) fn entries(&self) -> &[(String, Self)] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// A text, or those of a list.
    pub(super) fn texts(&self) -> Vec<&str> {
        match &self.content {
            Content::Text(text) => vec![text],
            Content::List(items) => items.iter().flat_map(Self::texts).collect(),
            Content::Map(_) => Vec::new(),
        }
    }

    fn depth(&self) -> usize {
        let below = match &self.content {
            Content::Text(_) => None,
            Content::List(items) => items.iter().map(Self::depth).max(),
            Content::Map(entries) => entries.iter().map(|(_, node)| node.depth()).max(),
        };
        below.map_or(0, |depth| depth + 1)
    }
}

struct Reader<'a> {
    events: Parser<'a, saphyr_parser::StrInput<'a>>,
    /// Each with its weight.
    anchors: HashMap<usize, (Node, usize)>,
    weight: usize,
    line: u64,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Node, Error> {
        let mut root = None;
        loop {
            match self.next()? {
                Event::StreamEnd => {
                    return root.ok_or_else(|| Error::bad_input("the file is empty"));
                }
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
                event if root.is_none() => root = Some(self.node(event, 0)?),
                Event::Scalar(text, ..) if text.is_empty() || text == "~" => {}
                _ => return Err(Error::bad_input("a second document starts here")),
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        match self.events.next_event().ok_or_else(|| Error::bad_input("the file is cut"))? {
            Ok((event, span)) => {
                self.line = span.start.line() as u64;
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line() as u64;
                Err(Error::bad_input(format!("this is no valid YAML: {}", error.info())))
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, Error> {
        let too_deep = || Error::bad_input(format!("blocks are nested over {MAX_DEPTH} deep"));
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let (line, weight_before) = (self.line, self.weight);
        self.weigh(1)?;
        let (content, anchor) = match event {
            Event::Scalar(text, _, anchor, _) => {
                self.weigh(text.len())?;
                (Content::Text(text.into_owned()), anchor)
            }
            Event::SequenceStart(anchor, _) => (Content::List(self.items(depth)?), anchor),
            Event::MappingStart(anchor, _) => (Content::Map(self.entries(depth)?), anchor),
            Event::Alias(anchor) => {
                let known = self.anchors.get(&anchor).cloned();
                let (node, weight) =
                    known.ok_or_else(|| Error::bad_input("an alias is within its own anchor"))?;
                self.weigh(weight)?;
                return Some(node).filter(|n| depth + n.depth() <= MAX_DEPTH).ok_or_else(too_deep);
            }
            _ => return Err(Error::bad_input("a value is missing")),
        };
        let node = Node { line, content };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            self.weigh(weight)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Ok(items),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    /// With those that `<<` merges in.
    fn entries(&mut self, depth: usize) -> Result<Vec<(String, Node)>, Error> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        let mut items = self.items(depth)?.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            match (key.content, value.content) {
                (Content::Text(name), Content::Map(base)) if name == "<<" => merged.extend(base),
                (Content::Text(name), content) => {
                    entries.push((name, Node { line: key.line, content }));
                }
                _ => {
                    self.line = key.line;
                    return Err(Error::bad_input("a key is no text"));
                }
            }
        }
        let written_keys: HashSet<String> = entries.iter().map(|(name, _)| name.clone()).collect();
        entries.extend(merged.into_iter().filter(|(name, _)| !written_keys.contains(name)));
        Ok(entries)
    }

    fn weigh(&mut self, weight: usize) -> Result<(), Error> {
        self.weight += weight;
        match self.weight > MAX_WEIGHT {
            true => Err(Error::bad_input("with its aliases spelt out, the config is over 4 MiB")),
            false => Ok(()),
        }
    }
}
