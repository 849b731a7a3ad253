//! What `LPGROUPS` says: the network model, and the terminals that the workload slots sit on.

use smart_core::Error;

use super::config::{Config, Setting};
use crate::placement::{Group, Placement};
use crate::topology::MAX_TERMINALS;

/// The one model whose wiring is read.
pub(crate) const DALLY: &str = "dragonfly_dally";
/// Parts of the names of CODES's own LPs that run no workload.
const SERVICES: [&str; 8] =
    ["dir-", "switch", "router", "store", "storage", "lsm", "resource", "forwarder"];
const SERVERS: [&str; 2] = ["server", "svr"];

pub(crate) struct Slots {
    pub(crate) placement: Placement,
    /// What was guessed.
    pub(crate) warning: Option<String>,
    /// Whether another type of LP could be the slots, and would put the ranks elsewhere.
    pub(crate) is_guess: bool,
}

/// The network model, such as `dragonfly_plus`, if the config names one.
pub(crate) fn model(config: &Config) -> Option<&str> {
    let models = Vec::from_iter(entries(config).filter_map(model_of));
    let ordered = || config.get("params", "modelnet_order")?.value.split(',').next();
    models.iter().find(|model| **model == DALLY).or(models.first()).copied().or_else(ordered)
}

/// Whether the nodes have the LP through which the director acts.
pub(crate) fn has_director(config: &Config) -> bool {
    entries(config).any(|setting| kind(setting) == "dir-nw-lp" && setting.value.trim() != "0")
}

pub(crate) fn slots(config: &Config) -> Result<Slots, Error> {
    let Some(model) = model(config).filter(|_| entries(config).any(|it| model_of(it).is_some()))
    else {
        let warning =
            "LPGROUPS names no network, so the marks' workload slots are taken for terminals";
        let (placement, warning) = (Placement::one_to_one(), Some(warning.to_owned()));
        return Ok(Slots { placement, warning, is_guess: false });
    };
    let all = Vec::from_iter(entries(config));
    let blocks = Vec::from_iter(all.chunk_by(|a, b| a.block == b.block));
    let has_terminals = |block: &[&Setting]| block.iter().any(|it| model_of(it) == Some(model));
    let networked = blocks.iter().filter(|block| has_terminals(block)).copied().flatten();
    let clients = clients(networked.map(|setting| kind(setting)).collect());
    let client = clients.first().copied();

    let mut groups = Vec::new();
    let mut is_guess = false;
    for block in &blocks {
        let count = |wanted: &dyn Fn(&Setting) -> bool| -> Result<u32, Error> {
            let counts = block.iter().filter(|setting| wanted(setting));
            let mut counts = counts.map(|setting| config.integer(setting, 1..MAX_TERMINALS));
            counts.try_fold(0u32, |sum, count| Ok(sum.saturating_add(count?)))
        };
        let terminals = count(&|setting| model_of(setting) == Some(model))?;
        let slots = client.map_or(Ok(terminals), |client| count(&|it| kind(it) == client))?;
        for other in &clients {
            is_guess |= count(&|it| kind(it) == *other)? != slots;
        }
        if slots > 0 || terminals > 0 {
            // The last group goes on for as long as the marks need.
            let is_last = std::ptr::eq(*block, blocks[blocks.len() - 1]);
            let repetitions =
                if is_last { 1 } else { count(&|it| it.key == "repetitions")?.max(1) };
            groups.push(Group { repetitions, slots, terminals });
        }
    }

    let warning = (clients.len() > 1).then(|| {
        format!(
            "LPGROUPS has no nw-lp, so {} is taken for the workload slots, and not {}; rename the \
             right one to nw-lp",
            clients[0],
            clients[1..].join(" or ")
        )
    });
    if model != DALLY && groups.iter().all(|group| group.slots == group.terminals) {
        return Ok(Slots { placement: Placement::one_to_one(), warning, is_guess });
    }
    Ok(Slots { placement: Placement::of(groups), warning, is_guess })
}

fn entries(config: &Config) -> impl Iterator<Item = &Setting> {
    config.settings.iter().filter(|setting| setting.block.starts_with("lpgroups"))
}

/// An LP's type, without its annotation.
fn kind(setting: &Setting) -> &str {
    setting.key.split('@').next().unwrap_or_default()
}

/// The network model that an entry gives terminals of.
fn model_of(setting: &Setting) -> Option<&str> {
    kind(setting).strip_prefix("modelnet_").filter(|model| !model.ends_with("_router"))
}

/// The LP types that are likeliest to run the workload.
fn clients(mut kinds: Vec<&str>) -> Vec<&str> {
    let has = |kind: &str, words: &[&str]| words.iter().any(|word| kind.contains(word));
    kinds.retain(|kind| {
        *kind != "repetitions"
            && !kind.starts_with("modelnet_")
            && (!has(kind, &SERVICES) || kind.contains("client") && !kind.starts_with("dir-"))
    });
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|kind| kind == "nw-lp", &|kind| kind.contains("client"), &|kind| !has(kind, &SERVERS)];
    if let Some(test) = tests.iter().find(|test| kinds.iter().any(|kind| test(kind))) {
        kinds.retain(|kind| test(kind));
    }
    let mut seen = std::collections::HashSet::new();
    kinds.retain(|kind| seen.insert(*kind));
    kinds
}
