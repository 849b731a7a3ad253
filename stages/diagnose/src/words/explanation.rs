//! Why a job was slow, in words.

use super::table::{Table, Words, change, counted, factor, listed, milliseconds, percent};
use crate::episodes::Episode;
use crate::explanation::{Explanation, StalledLink, SuspectJob, SuspectLink};
use crate::period::Period;

const LISTED_EPISODES: usize = 10;
const NAMED: usize = 3;

impl Explanation {
    /// The answer and its figures.
    pub fn words(&self) -> Words {
        let mut sentences = vec![self.slowness()];
        sentences.extend(self.period.map(rhythm));
        sentences.extend(self.jobs.iter().take(NAMED).enumerate().map(accusation));
        if let Some(counter) = &self.counter {
            let links = self.links.iter().take(NAMED).map(|link| link.name.as_str());
            let links = Vec::from_iter(links).join("; ");
            sentences.push(format!(
                "The links whose {counter} rise most closely with its time: {links}."
            ));
        }
        let has_no_suspect = self.jobs.is_empty() && self.links.is_empty();
        sentences.push(if has_no_suspect {
            let start = if self.period.is_some() { "Nothing else" } else { "Nothing" };
            let judged = if self.notes.is_empty() { "" } else { " that could be judged" };
            format!(
                "{start} stands out: no other job and no link{judged} goes with its iteration time."
            )
        } else {
            format!(
                "The suspects account for {:.0} % of the variance of its iteration time. This is \
                 correlation: a run without them would show the cause.",
                100.0 * self.explained
            )
        });
        sentences.extend(self.notes.iter().cloned());
        if let Some(StalledLink { name, stalled_share, .. }) = self.stalled_links.first() {
            sentences.push(format!(
                "By the link statistics, which do not say when, the link that was stalled longest is \
                 {name}: for {} % of the run.",
                percent(*stalled_share)
            ));
        }
        Words::new(
            sentences,
            [self.episode_table(), self.job_table(), self.link_table(), self.stalled_table()],
        )
    }

    fn slowness(&self) -> String {
        let Self { run, iterations, slow_iterations, episodes, .. } = self;
        let job = self.job.name(self.workload.as_deref());
        let baseline = milliseconds(self.baseline_ns);
        let lost = format!(
            "{} ms, {} % of its time",
            milliseconds(self.lost_ns),
            percent(self.lost_ns / self.total_ns)
        );
        let factor = self.threshold_ns / self.baseline_ns;
        let (start, bound, loss) = match self.fast_iterations {
            Some(fast) => (
                format!(
                    "In {run}, {job} is slow for most of its run: its median is {} ms, but it kept \
                     a pace of {baseline} ms for {fast} iterations. Against that pace it lost \
                     {lost}. It",
                    milliseconds(self.median_ns)
                ),
                format!("{factor:.2}× that pace"),
                String::new(),
            ),
            None => (
                format!("In {run}, {job}"),
                format!("{factor:.2}× its usual {baseline} ms"),
                format!("They lost {lost}. "),
            ),
        };
        if episodes.is_empty() {
            return format!(
                "{start} has no slow episode: no iteration after the first is over {bound}."
            );
        }
        let mut peaks = Vec::from_iter(episodes);
        peaks.sort_by(|a, b| b.worst_ns.total_cmp(&a.worst_ns));
        format!(
            "{start} has {slow_iterations} of {iterations} iterations over {bound}, in {}. \
             {loss}The worst: iteration {}.",
            counted(episodes.len(), "episode"),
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
        let row = |(number, link): (usize, &SuspectLink)| {
            [format!("{number}. {}", link.name), link.port_name.clone(), factor(link.score)]
        };
        Table::new(
            "Suspect links",
            ["link", "port", "correlation"],
            1,
            (1..).zip(&self.links).map(row),
        )
    }

    fn stalled_table(&self) -> Table {
        let row = |link: &StalledLink| {
            let near = if link.is_near { "yes" } else { "no" };
            [link.name.clone(), near.to_owned(), percent(link.stalled_share)]
        };
        let header = ["link", "at the job's routers", "stalled (%)"];
        Table::new(
            "The links that were stalled longest",
            header,
            2,
            self.stalled_links.iter().map(row),
        )
    }
}

fn rhythm(Period { iterations, steps, count, slowdown }: Period) -> String {
    let in_steps =
        if steps == iterations { String::new() } else { format!(", which is {steps} steps") };
    format!(
        "A slow iteration comes every {iterations} iterations{in_steps}: {count} of them take {}× as \
         long as those around them. A fixed period points to work of the application's own, such as \
         output or new neighbour lists, and not to the network.",
        factor(slowdown)
    )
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
