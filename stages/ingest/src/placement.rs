//! Where a machine's workload slots sit.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use smart_core::TerminalId;

use crate::topology::{MAX_TERMINALS, Topology};

/// Which terminal each workload slot sits on.
#[derive(Clone, Debug, Deserialize)]
pub struct Placement {
    /// The unit that repeats after the `leading` groups.
    slots: u32,
    terminals: u32,
    /// The machine's terminals, sorted; none without a topology.
    known: Option<Vec<TerminalId>>,
    #[serde(default)]
    leading: Vec<Group>,
}

/// A unit of `slots` workload slots on `terminals` terminals, and how often it comes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) repetitions: u32,
    pub(crate) slots: u32,
    pub(crate) terminals: u32,
}

/// A run's JSON is its stored fingerprint, so there it has `leading` only if there are any.
impl Serialize for Placement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_all_fields = !self.leading.is_empty() || !serializer.is_human_readable();
        let mut fields =
            serializer.serialize_struct("Placement", 3 + usize::from(has_all_fields))?;
        fields.serialize_field("slots", &self.slots)?;
        fields.serialize_field("terminals", &self.terminals)?;
        fields.serialize_field("known", &self.known)?;
        if has_all_fields {
            fields.serialize_field("leading", &self.leading)?;
        }
        fields.end()
    }
}

impl Placement {
    pub(crate) fn one_to_one() -> Self {
        Self { slots: 1, terminals: 1, known: None, leading: Vec::new() }
    }

    /// Slots and terminals are both numbered through the groups in order. The last group with both
    /// repeats without end.
    pub(crate) fn of(mut groups: Vec<Group>) -> Self {
        let has_both = |group: &Group| group.slots > 0 && group.terminals > 0;
        let Some(last) = groups.iter().rposition(has_both) else { return Self::one_to_one() };
        let Group { slots, terminals, .. } = groups[last];
        let differs = |group: &Group| (group.slots, group.terminals) != (slots, terminals);
        groups.truncate(groups[..last].iter().rposition(differs).map_or(0, |at| at + 1));
        Self { slots, terminals, known: None, leading: groups }
    }

    /// Limits the placement to the terminals that the machine has.
    pub(crate) fn within(self, topology: Option<&Topology>) -> Self {
        let mut known: Option<Vec<_>> = topology
            .map(|topology| topology.links().iter().filter_map(|link| link.terminal).collect());
        known.iter_mut().for_each(|known| known.sort());
        Self { known, ..self }
    }

    /// The terminal of a mark's `node`, if the machine has it.
    pub fn terminal(&self, mut node: u32) -> Option<TerminalId> {
        let (mut slots, mut terminals, mut before) = (self.slots, self.terminals, 0u32);
        for group in &self.leading {
            let Some(rest) = node.checked_sub(group.repetitions.saturating_mul(group.slots)) else {
                (slots, terminals) = (group.slots, group.terminals);
                break;
            };
            node = rest;
            before = before.checked_add(group.repetitions.checked_mul(group.terminals)?)?;
        }
        let first = (node / slots).checked_mul(terminals)?.checked_add(before)?;
        let terminal = TerminalId(first.checked_add((node % slots).checked_rem(terminals)?)?);
        let known = self.known.as_ref().is_none_or(|known| known.binary_search(&terminal).is_ok());
        (known && terminal.0 < MAX_TERMINALS).then_some(terminal)
    }

    /// Enough of them to tell two placements apart.
    pub(crate) fn first_terminals(&self) -> Vec<Option<TerminalId>> {
        (0..4096).map(|node| self.terminal(node)).collect()
    }
}
