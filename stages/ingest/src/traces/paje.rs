//! A Pajé trace read as the rows that `pj_dump` would print, so that both share one parser.
//!
//! Events depend on those before them, so one reader replays them. It holds only the open states.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, BufRead, Read, Write};

use smart_core::Error;

use crate::fields::{Fields, MAX_LINE, lines, number};

/// The most states that are open at once on one container.
const MAX_STACK: usize = 4096;

/// Whether a file that begins with `head` is a Pajé trace.
pub(super) fn starts(head: &[u8]) -> bool {
    let defines = |text: &[u8]| {
        let word = text.strip_prefix(b"%").and_then(|rest| Fields::new(rest, b' ').next());
        word.is_some_and(|word| word.eq_ignore_ascii_case(b"EventDef"))
    };
    lines(head, 0).any(|line| defines(line.text))
}

/// Its errors hold an [`Error`] with the line in the trace.
pub(crate) struct Dump<R> {
    source: Option<R>,
    path: String,
    line: u64,
    replay: Replay,
}

impl<R: BufRead> Dump<R> {
    pub(crate) fn new(source: R, path: String) -> Self {
        let mut replay = Replay { now: f64::NEG_INFINITY, ..Replay::default() };
        replay.containers.push(Container { name: "0".to_owned(), ..Container::default() });
        replay.container_ids.extend(["0", "/"].map(|root| (root.to_owned(), 0)));
        replay.types.extend(["0", "/"].map(|root| (root.to_owned(), "0".to_owned())));
        Self { source: Some(source), path, line: 0, replay }
    }
}

impl<R: BufRead> Read for Dump<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut text = Vec::new();
        while self.replay.rows.fill_buf()?.is_empty()
            && let Some(source) = &mut self.source
        {
            self.replay.rows.get_mut().clear();
            self.replay.rows.set_position(0);
            text.clear();
            let result = match source.take(MAX_LINE as u64 + 1).read_until(b'\n', &mut text)? {
                0 => {
                    self.source = None;
                    self.replay.destroy(0, self.replay.now)
                }
                length if length > MAX_LINE => {
                    Err(Error::bad_input("the line is over 64 KiB long"))
                }
                _ => {
                    self.line += 1;
                    lines(&text, 0).try_for_each(|line| self.replay.line(line.text))
                }
            };
            let placed = |cause| Error::bad_input(cause).at(&self.path).on_line(self.line);
            result.map_err(|cause| io::Error::other(placed(cause)))?;
        }
        self.replay.rows.read(buffer)
    }
}

#[derive(Default)]
struct Container {
    name: String,
    children: Vec<usize>,
    /// By state type, the starts and names of its open states.
    stacks: BTreeMap<String, Vec<(f64, String)>>,
}

/// Aliases and names are both keys of the maps, and an alias goes first.
#[derive(Default)]
struct Replay {
    /// By number, an event's name and those of its fields, in lower case.
    events: HashMap<String, (String, Vec<String>)>,
    /// The number of the event that is being defined.
    defining: Option<String>,
    types: HashMap<String, String>,
    /// By type and value.
    values: HashMap<[String; 2], String>,
    container_ids: HashMap<String, usize>,
    container_names: HashSet<String>,
    containers: Vec<Container>,
    /// The latest time so far.
    now: f64,
    rows: io::Cursor<Vec<u8>>,
}

fn words(text: &[u8]) -> Vec<String> {
    let fields = Fields::new(text, b' ');
    // A quote within a name would end its field in the row.
    fields.map(|word| String::from_utf8_lossy(word).replace('"', "'")).collect()
}

impl Replay {
    fn line(&mut self, text: &[u8]) -> Result<(), Error> {
        match text.strip_prefix(b"%") {
            Some(definition) => self.define(&words(definition)),
            None if text.starts_with(b"#") || self.events.is_empty() => Ok(()),
            None if self.defining.is_some() => Err(Error::bad_input("%EndEventDef is missing")),
            None if memchr::memchr_iter(b'"', text).count() % 2 == 1 => {
                Err(Error::bad_input("a quote is not closed"))
            }
            None => self.event(&words(text)),
        }
    }

    fn define(&mut self, words: &[String]) -> Result<(), Error> {
        let first = words.first().map(|word| word.to_lowercase()).unwrap_or_default();
        let open = self.defining.as_ref().and_then(|number| self.events.get_mut(number));
        match (first.as_str(), words, open) {
            ("eventdef", [_, name, number, ..], None) => {
                self.events.insert(number.clone(), (name.to_lowercase(), Vec::new()));
                self.defining = Some(number.clone());
            }
            ("endeventdef", _, Some(_)) => self.defining = None,
            ("eventdef", _, Some(_)) => return Err(Error::bad_input("%EndEventDef is missing")),
            // Older traces have longer names for these.
            ("containertype" | "entitytype", _, Some(event)) => event.1.push("type".to_owned()),
            (_, [_, _, ..], Some(event)) => event.1.push(first),
            _ => {
                return Err(Error::bad_input(
                    "expected `%EventDef NAME NUMBER`, or a field and its type",
                ));
            }
        }
        Ok(())
    }

    fn event(&mut self, words: &[String]) -> Result<(), Error> {
        let undefined =
            |what: &str, name: &str| Error::bad_input(format!("{what} {name:?} is not defined"));
        let (event, names) =
            self.events.get(&words[0]).ok_or_else(|| undefined("event", &words[0]))?;
        let given = words[1..].iter().take_while(|word| !word.starts_with('#')).count();
        if given != names.len() && words.len() - 1 != names.len() {
            let (number, count) = (&words[0], names.len());
            return Err(Error::bad_input(format!(
                "event {number} has {count} fields, but {given} are given"
            )));
        }
        let find = |name: &str| {
            names.iter().position(|declared| declared == name).map(|at| &words[at + 1])
        };
        let field = |name: &str| {
            let value = find(name).filter(|value| !value.is_empty());
            value.ok_or_else(|| Error::bad_input(format!("the event has no {name}")))
        };
        let time = || {
            number(field("time")?.as_bytes())
                .map_err(|bad| Error::bad_input(bad.describe("the time")))
        };
        let kind = || {
            let key = field("type")?;
            self.types.get(key).cloned().ok_or_else(|| undefined("type", key))
        };
        let container = |name: &str| {
            let key = field(name)?;
            self.container_ids.get(key).copied().ok_or_else(|| undefined("container", key))
        };
        if find("time").is_some() {
            self.now = self.now.max(time()?);
        }
        let alias = find("alias").cloned();
        match event.as_str() {
            "pajedefineentityvalue" => {
                let (kind, name) = (kind()?, field("name")?);
                self.values.extend(alias.map(|alias| ([kind, alias], name.clone())));
            }
            definition if definition.starts_with("pajedefine") => {
                let name = field("name")?;
                self.types.entry(name.clone()).or_insert_with(|| name.clone());
                self.types.extend(alias.map(|alias| (alias, name.clone())));
            }
            "pajecreatecontainer" => {
                let (parent, kind, name) = (container("container")?, kind()?, field("name")?);
                self.create(parent, &kind, name, alias);
            }
            "pajedestroycontainer" => self.destroy(container("name")?, time()?)?,
            "pajesetstate" | "pajepushstate" => {
                let (id, kind, time, value) =
                    (container("container")?, kind()?, time()?, field("value")?);
                let value =
                    self.values.get(&[kind.clone(), value.clone()]).unwrap_or(value).clone();
                if event == "pajesetstate" {
                    self.close(id, &kind, time, usize::MAX)?;
                }
                let stack = self.containers[id].stacks.entry(kind).or_default();
                stack.push((time, value));
                if stack.len() > MAX_STACK {
                    return Err(Error::bad_input(format!(
                        "states are nested over {MAX_STACK} deep, the limit"
                    )));
                }
            }
            "pajepopstate" => {
                let closed = self.close(container("container")?, &kind()?, time()?, 1)?;
                if closed == 0 {
                    return Err(Error::bad_input("there is no state to pop"));
                }
            }
            "pajeresetstate" => {
                self.close(container("container")?, &kind()?, time()?, usize::MAX)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn create(&mut self, parent: usize, kind: &str, name: &str, alias: Option<String>) {
        let id = self.containers.len();
        // Rows know a container by its name alone.
        let is_new = name != "0" && self.container_names.insert(name.to_owned());
        let unique_name = if is_new { name.to_owned() } else { format!("{name}#{id}") };
        let above = &self.containers[parent].name;
        let _ =
            writeln!(self.rows.get_mut(), "Container,\"{above}\",\"{kind}\",,,,\"{unique_name}\"");
        self.containers[parent].children.push(id);
        self.containers.push(Container { name: unique_name, ..Container::default() });
        self.container_ids.entry(name.to_owned()).or_insert(id);
        self.container_ids.extend(alias.map(|alias| (alias, id)));
    }

    /// Ends up to `most` of the innermost states, and says how many.
    fn close(&mut self, id: usize, kind: &str, time: f64, most: usize) -> Result<usize, Error> {
        let Container { name, stacks, .. } = &mut self.containers[id];
        let Some(stack) = stacks.get_mut(kind) else { return Ok(0) };
        let kept = stack.len().saturating_sub(most);
        let closed = stack.split_off(kept);
        for (depth, (start, value)) in (kept..).zip(&closed) {
            if time < *start {
                return Err(Error::bad_input(format!(
                    "time goes back from {start} to {time} on {name}"
                )));
            }
            let rows = self.rows.get_mut();
            let _ =
                writeln!(rows, "State,\"{name}\",\"{kind}\",{start},{time},,{depth},\"{value}\"");
        }
        Ok(closed.len())
    }

    /// Ends the states of a container, and of those within it.
    fn destroy(&mut self, id: usize, time: f64) -> Result<(), Error> {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            pending.extend(&self.containers[id].children);
            for kind in Vec::from_iter(self.containers[id].stacks.keys().cloned()) {
                self.close(id, &kind, time, usize::MAX)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With times to six decimals, as `pj_dump` prints them.
    fn states(dump: &[u8]) -> Vec<String> {
        let row = |text: &[u8]| {
            let field = |field| match number(field) {
                Ok(value) => format!("{value:.6}"),
                Err(_) => String::from_utf8_lossy(field).into_owned(),
            };
            let mut fields: Vec<String> = Fields::new(text, b',').map(field).collect();
            fields.remove(5);
            fields.join("|")
        };
        let states = lines(dump, 0).filter(|line| line.text.starts_with(b"State"));
        let mut rows: Vec<String> = states.map(|line| row(line.text)).collect();
        rows.sort();
        rows
    }

    #[test]
    fn the_states_are_those_that_pj_dump_prints() {
        let Some(data) = std::env::var_os("SMART_TEST_DATA") else {
            assert!(std::env::var_os("SMART_TEST_ALL").is_none(), "SMART_TEST_DATA is not set");
            io::stderr().write_all(b"skipped: SMART_TEST_DATA is not set\n").unwrap();
            return;
        };
        // Tests run in their crate's folder, and the variable may be relative to the repository.
        let traces = std::path::Path::new("../..").join(data).join("aggregation/traces");
        for name in ["paje_native_sample/native_sample", "paje_simu_mardi/simu-mardi"] {
            let read = |end: &str| std::fs::read(traces.join(format!("{name}.{end}"))).unwrap();
            let mut ours = Vec::new();
            Dump::new(&read("trace")[..], String::new()).read_to_end(&mut ours).unwrap();
            let (ours, theirs) = (states(&ours), states(&read("pjdump.csv")));
            assert!(ours.len() > 3000 && ours == theirs, "{name}");
        }
    }
}
