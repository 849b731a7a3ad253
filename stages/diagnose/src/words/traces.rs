//! How two traces differ, in words.

use super::table::{Table, Words, change, counted, listed, number};
use crate::traces::{BlockChange, Change, TraceComparison, is_idle};

const LISTED: usize = 12;
const NAMED: usize = 3;
/// A change below this share of the largest one, or of a duration, is not worth a sentence.
const MINOR: f64 = 0.25;
const NEGLIGIBLE: f64 = 1e-3;

impl TraceComparison {
    /// The answer and its figures.
    pub fn words(&self) -> Words {
        let ([first, second], unit) = (&self.traces, self.unit());
        let [before, after] = self.durations.map(number);
        let mut sentences = vec![if (self.slowdown - 1.0).abs() < NEGLIGIBLE {
            format!("{second} takes as long as {first}: {after} {unit}.")
        } else {
            format!(
                "{second} is {} than {first}: {after} against {before} {unit}.",
                change(self.slowdown)
            )
        }];

        let [workers_before, workers_after] = self.workers;
        if workers_before != workers_after {
            sentences.push(format!(
                "It has {} against {workers_before}. Blocks count a worker that a trace \
                 lacks as idle there.",
                counted(workers_after, "worker")
            ));
        }

        let states = self.largest(self.states.iter().filter(|state| !is_idle(&state.name)));
        let idle = self.states.iter().filter(|state| is_idle(&state.name));
        let idle: f64 = idle.map(|state| state.difference).sum();
        let idle = (idle.abs() >= NEGLIGIBLE * self.durations[0]).then(|| signed(idle));
        sentences.extend(
            states.map(|states| format!("The mean worker's time in states changes by {states}.")),
        );
        sentences.extend(
            idle.map(|idle| format!("The mean worker's idle time changes by {idle} {unit}.")),
        );
        sentences.push(match self.largest(self.nodes.iter()) {
            Some(nodes) => format!("A worker's busy time changes most by {nodes}."),
            None => "No node's busy time differs.".to_owned(),
        });

        let tables = [
            self.changes("The mean worker's time", "state", &self.states),
            self.changes("A worker's busy time", "node", &self.nodes),
            self.block_table(),
        ];
        Words::new(sentences, tables)
    }

    /// A Pajé trace does not say what its unit is.
    fn unit(&self) -> &str {
        if self.unit.contains(' ') { "units" } else { &self.unit }
    }

    fn largest<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Option<String> {
        let changes = Vec::from_iter(changes.take(NAMED));
        let least = (MINOR * changes.first()?.difference.abs()).max(NEGLIGIBLE * self.durations[0]);
        let large = changes.iter().filter(|change| change.difference.abs() >= least);
        let words = large.map(|change| {
            format!("{} {} in {}", signed(change.difference), self.unit(), change.name)
        });
        Some(listed(words)).filter(|words| !words.is_empty())
    }

    fn changes(&self, title: &str, subject: &str, changes: &[Change]) -> Table {
        let row = |Change { name, times, difference }: &Change| {
            [name.clone(), number(times[0]), number(times[1]), signed(*difference)]
        };
        let header = [subject, "first", "second", "difference"];
        Table::new(
            format!("{title} ({})", self.unit),
            header,
            1,
            changes.iter().take(LISTED).map(row),
        )
    }

    fn block_table(&self) -> Table {
        let row = |BlockChange { node, start, end, state, difference }: &BlockChange| {
            [node.clone(), state.clone(), number(*start), number(*end), signed(*difference)]
        };
        let title = format!("The blocks that differ most ({})", self.unit);
        let header = ["node", "state", "from", "to", "workers' time"];
        Table::new(title, header, 2, self.blocks.iter().map(row))
    }
}

fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value))
}
