//! Which column is which, by the user's word or by its usual names.

use std::collections::BTreeMap;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use smart_core::Error;

use super::times::{TimeColumn, split_unit};
use crate::RunOptions;
use crate::fields::normalised;

/// A column's key, and then what else tables call it.
pub(super) type Aliases = &'static [&'static str];

/// The keys of columns that are no counters, besides those of times.
const KEYS: [&str; 12] = [
    "job",
    "rank",
    "terminal",
    "iteration",
    "router",
    "port",
    "kind",
    "peer_router",
    "peer_port",
    "lane",
    "statistic",
    "value",
];
/// The keys of times, before their unit.
const TIME_KEYS: [&str; 3] = ["end", "duration", "time"];

/// The keys that only a table of step times has.
pub(super) const STEP_KEYS: [&str; 5] = ["job", "rank", "iteration", "end", "duration"];

/// What the user says of a run's columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Naming {
    /// By key, the column's normalised name, and what its values are multiplied by.
    columns: BTreeMap<String, (String, f64)>,
    pub(crate) pattern: Option<String>,
}

impl Naming {
    pub(crate) fn of(options: &RunOptions) -> Result<Self, Error> {
        let mut naming = Self { columns: BTreeMap::new(), pattern: options.pattern.clone() };
        for (key, given) in &options.columns {
            let refuse = |cause| Error::bad_input(cause).at(format!("columns: {key}={given}"));
            let (name, factor) = match given.rsplit_once('*') {
                Some((name, factor)) => (name, factor.trim().parse().unwrap_or(f64::NAN)),
                None => (given.as_str(), 1.0),
            };
            if !(factor > 0.0 && factor.is_finite()) {
                return Err(refuse("a number above 0 must follow the `*`"));
            }
            let key = normalised(key.as_bytes());
            let key = if key == "step" { "iteration".to_owned() } else { key };
            if KEYS.contains(&key.as_str()) && factor != 1.0 {
                return Err(refuse("only a time or a counter can be multiplied"));
            }
            if TIME_KEYS.contains(&key.as_str()) {
                return Err(refuse("add the unit to the key: _ns, _us, _ms, _s, _min or _h"));
            }
            naming.columns.insert(key, (normalised(name.as_bytes()), factor));
        }
        naming.regex()?;
        Ok(naming)
    }

    /// Whether the user has said how to read the step times.
    pub(crate) fn is_for_steps(&self) -> bool {
        self.pattern.is_some() || !self.given(&STEP_KEYS).is_empty()
    }

    pub(super) fn regex(&self) -> Result<Option<Regex>, Error> {
        let compiled = self.pattern.as_deref().map(Regex::new).transpose();
        compiled.map_err(|error| Error::bad_input(error).at("pattern"))
    }

    /// The position of the column that the user has named for a key, or else of its first alias.
    pub(super) fn find(&self, names: &[String], aliases: Aliases) -> Option<usize> {
        let given = self.columns.get(aliases[0]).map(|(name, _)| name.as_str());
        let mut candidates = given.into_iter().chain(aliases.iter().copied());
        candidates.find_map(|wanted| names.iter().position(|name| name == wanted))
    }

    /// The column that the user has named for a time with this key, in any unit.
    pub(super) fn time(&self, names: &[String], stem: &str) -> Option<TimeColumn> {
        self.columns.iter().find_map(|(key, (given, factor))| {
            let (_, unit_ns) = split_unit(key).filter(|(start, _)| *start == stem)?;
            let at = names.iter().position(|name| name == given)?;
            Some(TimeColumn { at, name: given.clone(), unit_ns: Some(unit_ns * factor) })
        })
    }

    /// The columns that the user has named for these keys. A time's key stands for all its units.
    pub(super) fn given(&self, keys: &[&str]) -> Vec<&str> {
        let is_wanted = |key: &str| keys.contains(&split_unit(key).map_or(key, |(stem, _)| stem));
        let wanted = self.columns.iter().filter(|(key, _)| is_wanted(key));
        wanted.map(|(_, (name, _))| name.as_str()).collect()
    }

    /// The counters that the user has named: each one's key, its column and its factor.
    pub(super) fn counters(&self) -> impl Iterator<Item = (&str, &str, f64)> {
        let is_time =
            |key: &str| split_unit(key).is_some_and(|(stem, _)| TIME_KEYS.contains(&stem));
        let all = self.columns.iter().map(|(key, (name, factor))| (&**key, &**name, *factor));
        all.filter(move |(key, ..)| !KEYS.contains(key) && !is_time(key))
    }

    /// The names of a links table, with the keys in place of what the user says that they are.
    pub(crate) fn of_links(&self, names: &[String]) -> Vec<String> {
        const COLUMNS: [Aliases; 6] = [
            &["router", "switch"],
            &["port"],
            &["kind"],
            &["peer_router", "peer_switch"],
            &["peer_port"],
            &["terminal", "host", "hostname"],
        ];
        let mut renamed = names.to_vec();
        for aliases in COLUMNS {
            if let Some(at) = self.find(names, aliases) {
                aliases[0].clone_into(&mut renamed[at]);
            }
        }
        renamed
    }
}
