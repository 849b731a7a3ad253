//! Which run is slower, in words.

use std::collections::BTreeSet;

use super::table::{
    Table, Words, change, factor, interval, listed, milliseconds, number, or_dash, percent,
};
use crate::co_runners::CoRunners;
use crate::comparison::{Compared, Comparison, Workload};
use crate::ratio::Slowdown;

/// With more runs it is the overview of a campaign, which speaks of its extremes alone.
const FEW_RUNS: usize = 3;
/// With so many, a wide interval is not for the lack of iterations.
const MANY_ITERATIONS: usize = 100;
/// So many runs are better read in groups.
const CAMPAIGN: usize = 8;
const NAMED_KEYS: usize = 6;

impl Comparison {
    /// The answer and its figures.
    pub fn words(&self) -> Words {
        let mut sentences = Vec::new();
        for workload in &self.workloads {
            sentences.extend(self.verdicts(workload));
        }
        sentences.extend(self.workloads.iter().filter_map(strongest_co_runners));
        sentences.extend(self.shortened());
        if self.runs.len() > 1 {
            sentences.push(self.setups());
        }
        if self.runs.len() > CAMPAIGN {
            sentences.push(
                "--by LABEL,... groups the runs by such keys, and ranks the groups.".to_owned(),
            );
        }
        Words::new(sentences, [self.times(), self.co_runner_sets(), self.links(), self.labels()])
    }

    fn verdicts(&self, of: &Workload) -> Vec<String> {
        let Workload { workload, runs } = of;
        let base = &runs[0];
        let mut others = Vec::from_iter(runs.iter().filter(|job| !job.is_base));
        if others.is_empty() {
            let only = |job: &Compared| {
                let (name, ms) = (name(of, job), milliseconds(job.mean_ns));
                format!("{name} runs only in {}, at {ms} ms an iteration.", job.run)
            };
            return runs.iter().map(only).collect();
        }
        let mut sentences = Vec::new();
        if self.runs.len() > FEW_RUNS && others.len() > 2 {
            others.sort_by(|a, b| b.slowdown.ratio.total_cmp(&a.slowdown.ratio));
            let clear = others.iter().filter(|job| job.slowdown.is_clear()).count();
            let is_open = |job: &&&Compared| !(job.slowdown.is_clear() || job.slowdown.is_tight());
            let open = match others.iter().filter(is_open).count() {
                0 => String::new(),
                count => {
                    format!(", and in {count} the iterations are too few or too uneven to tell")
                }
            };
            sentences.push(format!(
                "{workload} differs from {} in {clear} of {} other runs{open}. The extremes:",
                base.run,
                others.len()
            ));
            others.drain(1..others.len() - 1);
        }
        sentences.extend(others.into_iter().map(|job| verdict(&name(of, job), job, &base.run)));
        sentences
    }

    fn shortened(&self) -> Option<String> {
        let runs = self.jobs().filter(|(_, job)| job.left_out > 0).map(|(_, job)| job.run.clone());
        let names = match Vec::from_iter(BTreeSet::from_iter(runs)) {
            none if none.is_empty() => return None,
            many if many.len() > FEW_RUNS => format!("{} runs", many.len()),
            few => listed(few),
        };
        Some(format!(
            "Iterations were skipped in {names}. There a job's figures are only of the iterations \
             that it simulated while no other job was skipped."
        ))
    }

    fn setups(&self) -> String {
        let keys = self.differences.iter().map(|difference| difference.key.clone());
        let more = self.differences.len().saturating_sub(NAMED_KEYS);
        let more = (more > 0).then(|| format!("{more} more keys"));
        if self.differences.is_empty() {
            return "Nothing that is known of their setups differs.".to_owned();
        }
        format!("The setups differ in {}.", listed(keys.take(NAMED_KEYS).chain(more)))
    }

    fn jobs(&self) -> impl Iterator<Item = (&String, &Compared)> {
        self.workloads.iter().flat_map(|of| of.runs.iter().map(|job| (&of.workload, job)))
    }

    fn times(&self) -> Table {
        let header = [
            "workload",
            "run",
            "job",
            "iterations",
            "mean",
            "median",
            "95 %",
            "slowdown",
            "90 % interval",
        ];
        let row = |(workload, job): (&String, &Compared)| {
            [
                workload.clone(),
                job.run.clone(),
                job.job.to_string(),
                job.iterations.to_string(),
                milliseconds(job.mean_ns),
                milliseconds(job.median_ns),
                milliseconds(job.p95_ns),
                factor(job.slowdown.ratio),
                if job.is_base { "base".to_owned() } else { interval(job.slowdown) },
            ]
        };
        Table::new("Iteration times (ms)", header, 2, self.jobs().map(row))
    }

    fn co_runner_sets(&self) -> Table {
        let header = [
            "workload",
            "run",
            "beside",
            "iterations",
            "mean (ms)",
            "over its fewest co-runners",
            "over the first run",
        ];
        let has_changed = self.jobs().any(|(_, job)| job.co_runner_sets.len() > 1);
        let mut rows = Vec::new();
        for (workload, job) in self.jobs().filter(|_| has_changed) {
            rows.extend(job.co_runner_sets.iter().map(|set| {
                [
                    workload.clone(),
                    job.run.clone(),
                    beside(set),
                    set.iterations.to_string(),
                    milliseconds(set.mean_ns),
                    factor(set.slowdown.ratio),
                    or_dash(set.against_first.map(|slowdown| slowdown.ratio), factor),
                ]
            }));
        }
        Table::new("By the other jobs with marks that were alive", header, 3, rows)
    }

    fn links(&self) -> Table {
        let header = [
            "workload",
            "run",
            "links",
            "GB/s",
            "used (%)",
            "stalls/ms",
            "stalled (%)",
            "traffic ×",
            "stalls ×",
        ];
        let ratio = |value: f64| format!("{value:.2}");
        let mut rows = Vec::new();
        for (workload, job) in self.jobs() {
            let shown = job
                .links
                .iter()
                .filter(|load| self.runs.len() <= FEW_RUNS || load.class == "global");
            rows.extend(shown.map(|load| {
                [
                    workload.clone(),
                    job.run.clone(),
                    load.class.replace('_', " "),
                    or_dash(load.bytes_per_ns, number),
                    or_dash(load.utilisation, percent),
                    or_dash(load.stalls_per_ms, number),
                    or_dash(load.stalled_share, percent),
                    or_dash(load.traffic_ratio, ratio),
                    or_dash(load.stall_ratio, ratio),
                ]
            }));
        }
        let title = if self.jobs().any(|(_, job)| job.links.iter().any(|it| it.is_of_whole_run)) {
            "The mean port; without samples, over the whole run but for the job's own terminals"
        } else {
            "The mean port while the job ran"
        };
        Table::new(title, header, 3, rows)
    }

    /// A few runs are columns. A campaign's are rows, with their labels.
    fn labels(&self) -> Table {
        let title = "What differs in the setups";
        if self.runs.len() > FEW_RUNS {
            let labelled = self.runs.iter().filter(|run| !run.labels.is_empty());
            let rows = labelled.map(|run| {
                let labels = run.labels.iter().map(|(key, value)| format!("{key} = {value}"));
                [run.run.clone(), Vec::from_iter(labels).join("; ")]
            });
            return Table::new(title, ["run", "labels"], 2, rows);
        }
        let names = self.runs.iter().map(|run| run.run.clone());
        let header = Vec::from_iter(["key".to_owned()].into_iter().chain(names));
        let rows = self.differences.iter().map(|difference| {
            let values = difference.values.iter().map(|value| value.as_deref().unwrap_or("-"));
            [difference.key.as_str()].into_iter().chain(values).map(str::to_owned).collect()
        });
        Table { title: title.to_owned(), text_columns: header.len(), header, rows: rows.collect() }
    }
}

/// The workload, with the job's number where its run has several of it.
fn name(Workload { workload, runs }: &Workload, job: &Compared) -> String {
    let is_twin = |other: &Compared| other.position == job.position && other.job != job.job;
    if runs.iter().any(is_twin) {
        format!("{workload} (job {})", job.job)
    } else {
        workload.clone()
    }
}

fn verdict(workload: &str, job: &Compared, base: &str) -> String {
    let Compared { run, slowdown, mean_ns, .. } = job;
    let [ms, base_ms] = [*mean_ns, mean_ns / slowdown.ratio].map(milliseconds);
    let mut sentence = if slowdown.is_clear() {
        format!("{workload} is {} in {run} than in {base}", change(slowdown.ratio))
    } else if slowdown.low.is_none() {
        format!("{workload} has too few iterations to tell {run} from {base}")
    } else if slowdown.is_tight() {
        format!("{workload} shows no clear difference between {run} and {base}")
    } else {
        format!("{workload} may or may not differ between {run} and {base}")
    };
    sentence += &format!(" ({ms} against {base_ms} ms)");
    if slowdown.low.is_some() && !(slowdown.is_clear() || slowdown.is_tight()) {
        sentence += &match job.fewest_iterations {
            ..MANY_ITERATIONS => {
                format!(": {} iterations are too few to tell", job.fewest_iterations)
            }
            _ => ": its pace varies too much to tell".to_owned(),
        };
    }
    let global = job.links.iter().find(|load| load.class == "global" && slowdown.is_clear());
    if let Some((traffic, stalls)) =
        global.and_then(|load| load.traffic_ratio.zip(load.stall_ratio))
    {
        sentence += &format!(
            ", with {traffic:.1}× the traffic and {stalls:.1}× the stalls on global links"
        );
    }
    sentence += ".";

    // Where co-runners changed, the means mix paces, so the set that differs most is named.
    let shared = job.co_runner_sets.iter().filter_map(|of| Some((of, of.against_first?)));
    let clear = shared.filter(|(_, against)| job.co_runners_change && against.is_clear());
    let size = |against: Slowdown| against.ratio.ln().abs();
    if let Some((set, against)) = clear.max_by(|a, b| size(a.1).total_cmp(&size(b.1))) {
        let (there, differs) = (in_company(set), change(against.ratio));
        sentence += &format!(" Where both have it {there}, it is {differs}.");
    }
    sentence
}

/// Where co-runners slow a workload down most, if it clearly does.
fn strongest_co_runners(of: &Workload) -> Option<String> {
    let all = of.runs.iter().flat_map(|job| job.co_runner_sets.iter().map(move |set| (job, set)));
    let slowed = all.filter(|(_, set)| set.slowdown.is_clear() && set.slowdown.ratio > 1.0);
    let (job, set) = slowed.max_by(|a, b| a.1.slowdown.ratio.total_cmp(&b.1.slowdown.ratio))?;
    let (with, than) = (in_company(set), in_company(&job.co_runner_sets[0]));
    let (name, slower) = (name(of, job), change(set.slowdown.ratio));
    Some(format!("In {}, {name} is {slower} {with} than {than}.", job.run))
}

fn in_company(set: &CoRunners) -> String {
    if set.alive.is_empty() { "alone".to_owned() } else { format!("beside {}", beside(set)) }
}

fn beside(set: &CoRunners) -> String {
    match &set.alive[..] {
        [] => "no other job".to_owned(),
        many if many.len() > 4 => format!("{} jobs", many.len()),
        few => listed(few.iter().cloned()),
    }
}
