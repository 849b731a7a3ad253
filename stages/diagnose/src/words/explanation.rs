//! Why a job was slow, in words.

use super::table::{Table, Words, change, counted, factor, listed, milliseconds, percent};
use crate::episodes::Episode;
use crate::explanation::{Explanation, SuspectJob, SuspectLink};
use crate::run::name;

const LISTED_EPISODES: usize = 10;
const NAMED: usize = 3;

impl Explanation {
    /// The answer and its figures.
    pub fn words(&self) -> Words {
        let mut sentences = vec![self.slowness()];
        sentences.extend(self.jobs.iter().take(NAMED).enumerate().map(accusation));
        if let Some(counter) = &self.counter {
            let links = self.links.iter().take(NAMED).map(|link| link.name.as_str());
            let links = Vec::from_iter(links).join("; ");
            sentences.push(format!(
                "The links whose {counter} rise most closely with its time: {links}."
            ));
        }
        let has_no_suspect = self.jobs.is_empty() && self.links.is_empty();
        sentences.push(if has_no_suspect && self.notes.is_empty() {
            "Nothing stands out: no other job and no link goes with its iteration time.".to_owned()
        } else if has_no_suspect {
            "Nothing stands out in what could be judged.".to_owned()
        } else {
            format!(
                "The suspects account for {:.0} % of the variance of its iteration time. This is \
                 correlation: a run without them would show the cause.",
                100.0 * self.explained
            )
        });
        sentences.extend(self.notes.iter().cloned());
        Words::new(sentences, [self.episode_table(), self.job_table(), self.link_table()])
    }

    fn slowness(&self) -> String {
        let Self { run, iterations, slow_iterations, episodes, .. } = self;
        let job = name(self.job, self.workload.as_deref());
        let bound = format!(
            "{:.2}× its median of {} ms",
            self.threshold_ns / self.median_ns,
            milliseconds(self.median_ns)
        );
        if episodes.is_empty() {
            return format!(
                "In {run}, {job} has no slow episode: no iteration after the first is over {bound}."
            );
        }
        let lost_ns: f64 = episodes.iter().map(|episode| episode.lost_ns).sum();
        let mut peaks = Vec::from_iter(episodes);
        peaks.sort_by(|a, b| b.worst_ns.total_cmp(&a.worst_ns));
        format!(
            "In {run}, {job} has {slow_iterations} of {iterations} iterations over {bound}, in {}. \
             They lost {} ms, {} % of its time. The worst: iteration {}.",
            counted(episodes.len(), "episode"),
            milliseconds(lost_ns),
            percent(lost_ns / self.total_ns),
            listed(peaks.iter().take(NAMED).map(|episode| episode.worst.to_string()))
        )
    }

    fn episode_table(&self) -> Table {
        let row = |episode: &Episode| {
            let Episode { first, last, .. } = episode;
            [
                if first == last { first.to_string() } else { format!("{first} to {last}") },
                milliseconds(episode.start_ns),
                factor(episode.slowdown),
                milliseconds(episode.lost_ns),
                episode.worst.to_string(),
            ]
        };
        let header = ["iterations", "from (ms)", "slowdown", "lost (ms)", "worst"];
        let rows = self.episodes.iter().take(LISTED_EPISODES).map(row);
        Table::new("The episodes that lost most", header, 1, rows)
    }

    fn job_table(&self) -> Table {
        let row = |job: &SuspectJob| {
            [job.name(), job.evidence.to_owned(), percent(job.share), factor(job.slowdown)]
        };
        let header = ["job", "by", "of the variance (%)", "slowdown while active"];
        Table::new("Suspect jobs", header, 2, self.jobs.iter().map(row))
    }

    fn link_table(&self) -> Table {
        let row =
            |link: &SuspectLink| [link.name.clone(), link.port.to_string(), factor(link.score)];
        Table::new("Suspect links", ["link", "port", "correlation"], 1, self.links.iter().map(row))
    }
}

fn accusation((place, job): (usize, &SuspectJob)) -> String {
    let start = if place == 0 { "The first suspect" } else { "Another suspect" };
    let when = if job.evidence == "alive" { "that one runs" } else { "the traffic there is high" };
    let (name, slower) = (job.name(), change(job.slowdown));
    let mut sentence = format!("{start} is {name}: the job is {slower} while {when}.");
    if job.in_episodes == Some(false) {
        sentence += " It is hardly more active in the episodes, so it does not explain those.";
    }
    sentence
}
