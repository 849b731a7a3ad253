//! A campaign's runs in groups that share some labels, and which groups are best for each workload.

use std::collections::BTreeMap;

use serde::Serialize;
use smart_core::Nanos;
use smart_core::statistics::mean;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::comparison::{Compared, Comparison};

/// The chance of calling equal groups different, over all comparisons with the best.
const SIGNIFICANCE: f64 = 0.1;
/// The first iteration holds the start-up.
const FEWEST_ITERATIONS: usize = 2;
/// The value of a label that a run lacks.
pub const NO_VALUE: &str = "(none)";

/// By label, its value.
pub type Labels = BTreeMap<String, String>;

/// A campaign, by some labels.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Grouping {
    /// The labels, in the order given.
    pub by: Vec<String>,
    /// By workload, and then from the fastest to the slowest.
    pub groups: Vec<Group>,
    /// With several labels, each one by itself, with the effects of the others taken out.
    pub effects: Vec<Group>,
    /// The runs that are in no group of some workload, since that job did not get past its start-up.
    pub too_short: Vec<String>,
}

/// One workload in the runs that have the same labels.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// The workload.
    pub workload: String,
    /// What the runs share.
    pub labels: Labels,
    /// How many they are.
    pub runs: usize,
    /// The mean of their paces.
    pub pace_ns: Nanos,
    /// The lower bound of its 90 % interval across the runs; none of one run.
    pub low_ns: Option<Nanos>,
    /// The upper bound.
    pub high_ns: Option<Nanos>,
    /// How it stands to the workload's fastest group.
    pub standing: Standing,
    /// The mean global link's traffic, which is also in GB/s.
    pub global_bytes_per_ns: Option<f64>,
    /// Its stalled chunks.
    pub global_stalls_per_ms: Option<f64>,
    /// Each run's pace.
    #[serde(skip)]
    pub paces_ns: Vec<Nanos>,
}

/// How a group stands to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is the fastest.
    Best,
    /// The runs cannot tell the two apart.
    Tied,
    /// It is clearly slower.
    Slower,
    /// One of the two has only one run, which says nothing of the spread.
    Untested,
}

/// One run's part in a group.
struct Member<'a> {
    labels: Labels,
    pace_ns: Nanos,
    job: &'a Compared,
}

impl Comparison {
    /// Groups the runs `by` some labels. `labels` has each run's, in the order of the runs.
    pub fn grouped(&self, by: &[String], labels: &[Labels]) -> Grouping {
        let mut grouping = Grouping { by: by.to_vec(), ..Grouping::default() };
        for workload in &self.workloads {
            let mut members = Vec::new();
            // Several jobs of one workload in a run share its luck, so they count as one.
            for jobs in workload.runs.chunk_by(|a, b| a.position == b.position) {
                if jobs.iter().any(|job| job.iterations < FEWEST_ITERATIONS) {
                    grouping.too_short.push(jobs[0].run.clone());
                    continue;
                }
                let value =
                    |key| labels[jobs[0].position].get(key).map_or(NO_VALUE, String::as_str);
                let labels = by.iter().map(|key| (key.clone(), value(key).to_owned())).collect();
                members.push(Member {
                    labels,
                    pace_ns: mean(jobs.iter().map(|it| it.pace_ns)),
                    job: &jobs[0],
                });
            }
            grouping.groups.extend(ranked(&workload.workload, &members));
            for key in by.iter().filter(|_| by.len() > 1) {
                grouping.effects.extend(ranked(&workload.workload, &by_one_label(&members, key)));
            }
        }
        grouping.too_short.sort();
        grouping.too_short.dedup();
        grouping
    }
}

/// The members with one label alone. Each pace is set against those of the runs whose other labels are
/// the same, so a value gains nothing from having been tried in better company.
fn by_one_label<'a>(members: &[Member<'a>], key: &str) -> Vec<Member<'a>> {
    let mut by_others = BTreeMap::<Vec<&String>, Vec<&Member<'a>>>::new();
    for member in members {
        let others = member.labels.iter().filter(|it| it.0 != key).map(|it| it.1);
        by_others.entry(others.collect()).or_default().push(member);
    }
    let overall_ns = mean(members.iter().map(|member| member.pace_ns));
    let mut adjusted = Vec::new();
    for alike in by_others.into_values() {
        if alike.iter().all(|member| member.labels[key] == alike[0].labels[key]) {
            continue;
        }
        let usual_ns = mean(alike.iter().map(|member| member.pace_ns));
        for member in alike {
            let labels = Labels::from([(key.to_owned(), member.labels[key].clone())]);
            adjusted.push(Member {
                labels,
                pace_ns: member.pace_ns / usual_ns * overall_ns,
                job: member.job,
            });
        }
    }
    adjusted
}

fn ranked(workload: &str, members: &[Member<'_>]) -> Vec<Group> {
    let mut by_labels = BTreeMap::<&Labels, Vec<&Member<'_>>>::new();
    members.iter().for_each(|member| by_labels.entry(&member.labels).or_default().push(member));
    let mut groups = Vec::from_iter(by_labels.values().map(|members| Group::of(workload, members)));
    groups.sort_by(|a, b| a.pace_ns.total_cmp(&b.pace_ns));
    if let [best, others @ ..] = &mut groups[..] {
        best.standing = Standing::Best;
        let chances = Vec::from_iter(others.iter().map(|it| welch(&best.paces_ns, &it.paces_ns)));
        for (group, chance) in others.iter_mut().zip(smart_tables::holm(&chances)) {
            if chance < SIGNIFICANCE {
                group.standing = Standing::Slower;
            } else if group.runs.min(best.runs) == 1 {
                group.standing = Standing::Untested;
            }
        }
    }
    groups
}

impl Group {
    fn of(workload: &str, members: &[&Member<'_>]) -> Self {
        let paces_ns = Vec::from_iter(members.iter().map(|member| member.pace_ns));
        let pace_ns = mean(paces_ns.iter().copied());
        let student = StudentsT::new(0.0, 1.0, paces_ns.len() as f64 - 1.0).ok();
        let margin_ns = student.map(|it| it.inverse_cdf(0.95) * variance_of_mean(&paces_ns).sqrt());
        let global =
            || members.iter().flat_map(|it| &it.job.links).filter(|load| load.class == "global");
        let known = |value: f64| Some(value).filter(|value| value.is_finite());
        Self {
            workload: workload.to_owned(),
            labels: members[0].labels.clone(),
            runs: members.len(),
            pace_ns,
            low_ns: margin_ns.map(|ns| (pace_ns - ns).max(0.0)),
            high_ns: margin_ns.map(|ns| pace_ns + ns),
            standing: Standing::Tied,
            global_bytes_per_ns: known(mean(global().filter_map(|load| load.bytes_per_ns))),
            global_stalls_per_ms: known(mean(global().filter_map(|load| load.stalls_per_ms))),
            paces_ns,
        }
    }

    /// Its values of some labels, as in `random, minimal`.
    pub fn name(&self, by: &[String]) -> String {
        Vec::from_iter(by.iter().filter_map(|key| self.labels.get(key).cloned())).join(", ")
    }
}

fn variance_of_mean(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(2))) / (values.len() as f64 - 1.0)
}

/// The chance of two means that differ so much, were they equal, by Welch's test. It is 1 where a group
/// has only one run.
fn welch(a: &[f64], b: &[f64]) -> f64 {
    let difference = (mean(a.iter().copied()) - mean(b.iter().copied())).abs();
    let [first, second] = [a, b].map(variance_of_mean);
    if first + second == 0.0 {
        return f64::from(difference == 0.0);
    }
    let freedom = (first + second).powi(2)
        / (first.powi(2) / (a.len() as f64 - 1.0) + second.powi(2) / (b.len() as f64 - 1.0));
    let student = StudentsT::new(0.0, 1.0, freedom);
    student.map_or(1.0, |student| 2.0 * student.sf(difference / (first + second).sqrt()))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn equal_groups_are_told_apart_one_time_in_ten_whatever_their_spreads() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut draw = |count: usize, spread: f64| {
            let mut bell = || (0..6).map(|_| random.random_range(-spread..spread)).sum::<f64>();
            Vec::from_iter((0..count).map(|_| bell()))
        };
        let told =
            (0..2000).filter(|_| welch(&draw(5, 4.0), &draw(12, 1.0)) < SIGNIFICANCE).count();
        assert!((160..250).contains(&told), "{told}");
        assert_eq!(welch(&[1.0], &[5.0, 5.1]), 1.0);
    }
}
