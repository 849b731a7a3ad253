//! Which groups of runs are best, in words.

use super::table::{Table, Words, change, counted, listed, milliseconds, number, or_dash};
use crate::groups::{Group, Grouping, Standing};

/// With more groups than this, a sentence counts them and the table names them.
const NAMED: usize = 3;
const MOST_DISAGREEMENTS: usize = 6;

impl Grouping {
    /// The answer and its figures.
    pub fn words(&self) -> Words {
        let mut sentences =
            Vec::from_iter(rankings(&self.groups).map(|groups| self.verdict(groups)));
        let apart = self.disagreements(&self.groups, &self.by);
        for key in &self.by {
            let of_key = self.effects.iter().filter(|group| group.labels.contains_key(key));
            let effects = Vec::from_iter(of_key.cloned());
            sentences.extend(rankings(&effects).map(|groups| effect(key, groups)));
            sentences.extend(self.disagreements(&effects, std::slice::from_ref(key)));
        }
        if apart.is_empty() {
            sentences.extend(self.compromise());
        }
        sentences.extend(apart);
        if self.groups.iter().any(|group| group.runs == 1) {
            let note = "A group of one run has no interval, so its differences may be chance.";
            sentences.push(note.to_owned());
        }
        if !self.too_short.is_empty() {
            let runs = listed(self.too_short.iter().cloned());
            sentences.push(format!("A job of {runs} did only one iteration, and is left out."));
        }
        Words::new(sentences, [self.table()])
    }

    fn verdict(&self, groups: &[Group]) -> String {
        let (best, last) = (&groups[0], &groups[groups.len() - 1]);
        let name = |group: &Group| {
            format!("{} ({} ms)", group.name(&self.by), milliseconds(group.pace_ns))
        };
        if groups.len() == 1 {
            return format!("{} has only one group: {}.", best.workload, name(best));
        }
        let mut sentence = format!("{} is fastest with {}", best.workload, name(best));
        sentence += &match tied(groups, &self.by) {
            Some(others) => format!(", which cannot be told apart from {others}."),
            None if groups.iter().any(|group| group.standing == Standing::Untested) => {
                ".".to_owned()
            }
            None => ", which is clearly the best.".to_owned(),
        };
        if last.standing != Standing::Tied {
            sentence +=
                &format!(" With {} it is {}.", name(last), change(last.pace_ns / best.pace_ns));
        }
        sentence
    }

    /// A sentence for each two workloads of which none is as good as its best where the other is.
    fn disagreements(&self, all: &[Group], by: &[String]) -> Vec<String> {
        let rankings = Vec::from_iter(rankings(all));
        let mut sentences = Vec::new();
        for (at, first) in rankings.iter().enumerate() {
            for second in &rankings[at + 1..] {
                let suits_both =
                    good(first).any(|it| good(second).any(|other| it.labels == other.labels));
                let find = |groups: &[Group], wanted: &Group| {
                    let found = groups.iter().find(|group| group.labels == wanted.labels)?;
                    Some(change(found.pace_ns / groups[0].pace_ns))
                };
                let costs = find(first, &second[0]).zip(find(second, &first[0]));
                let Some((first_cost, second_cost)) = costs.filter(|_| !suits_both) else {
                    continue;
                };
                let [a, b] = [first, second].map(|groups| &groups[0].workload);
                sentences.push(format!(
                    "{a} and {b} disagree on {}: {a} wants {}, where {b} is {second_cost}, and {b} wants \
                     {}, where {a} is {first_cost}.",
                    listed(by.iter().cloned()),
                    first[0].name(by),
                    second[0].name(by)
                ));
            }
        }
        sentences.truncate(MOST_DISAGREEMENTS);
        sentences
    }

    /// The groups that are as good as the best for every workload.
    fn compromise(&self) -> Option<String> {
        let rankings = Vec::from_iter(rankings(&self.groups));
        let (first, others) = rankings
            .split_first()
            .filter(|(first, others)| first.len() > 1 && !others.is_empty())?;
        let suits_all = |it: &&Group| {
            it.runs > 1
                && others.iter().all(|groups| good(groups).any(|other| other.labels == it.labels))
        };
        let names = Vec::from_iter(good(first).filter(suits_all).map(|it| it.name(&self.by)));
        (1..=NAMED).contains(&names.len()).then(|| {
            format!("Every workload is level with its best in these groups: {}.", names.join("; "))
        })
    }

    fn table(&self) -> Table {
        let has_links = self.groups.iter().any(|group| group.global_bytes_per_ns.is_some());
        let mut header = vec!["workload".to_owned()];
        header.extend(self.by.iter().cloned());
        let figures = ["standing", "runs", "pace", "90 % from", "to", "global GB/s", "stalls/ms"];
        header.extend(figures[..if has_links { 7 } else { 5 }].iter().map(|&name| name.to_owned()));
        let mut rows = Vec::new();
        for group in &self.groups {
            let mut row = vec![group.workload.clone()];
            row.extend(self.by.iter().map(|key| group.labels[key].clone()));
            row.push(["best", "tied", "slower", "untested"][group.standing as usize].to_owned());
            row.push(group.runs.to_string());
            row.extend(
                [Some(group.pace_ns), group.low_ns, group.high_ns]
                    .map(|ns| or_dash(ns, milliseconds)),
            );
            row.extend(
                [group.global_bytes_per_ns, group.global_stalls_per_ms]
                    .map(|it| or_dash(it, number)),
            );
            row.truncate(header.len());
            rows.push(row);
        }
        let title = "Mean iteration times (ms) while all jobs run, with intervals across the runs";
        Table { title: title.to_owned(), text_columns: self.by.len() + 2, header, rows }
    }
}

/// Each workload's groups.
fn rankings(groups: &[Group]) -> impl Iterator<Item = &[Group]> {
    groups.chunk_by(|a, b| a.workload == b.workload)
}

fn good(groups: &[Group]) -> impl Iterator<Item = &Group> {
    groups.iter().filter(|group| group.standing != Standing::Slower)
}

/// The groups that cannot be told from the best, if there are any.
fn tied(groups: &[Group], by: &[String]) -> Option<String> {
    let names = Vec::from_iter(
        groups.iter().filter(|it| it.standing == Standing::Tied).map(|group| group.name(by)),
    );
    match names.len() {
        0 => None,
        1..=NAMED if by.len() == 1 => Some(listed(names)),
        1..=NAMED => Some(names.join("; or ")),
        count => Some(counted(count, "other")),
    }
}

fn effect(key: &String, groups: &[Group]) -> String {
    let by = std::slice::from_ref(key);
    let (best, last) = (&groups[0], &groups[groups.len() - 1]);
    let start = format!("By {key} alone, {}", best.workload);
    if last.standing != Standing::Slower {
        return format!("{start} shows no clear difference.");
    }
    let level =
        tied(groups, by).map(|others| format!(", level with {others},")).unwrap_or_default();
    let slower = change(last.pace_ns / best.pace_ns);
    format!("{start} is fastest with {}{level} and {slower} with {}.", best.name(by), last.name(by))
}
