//! Background traffic: the `synthetic` lines of the workload file, and the files that change their rates.

use std::path::Path;

use smart_core::{Error, JobId, JobSetup, LinkKind, Nanos, Setup};

use super::invocation::{Invocation, read_text};

pub(super) const PERIOD_FILE: &str = "--workload_period_file";
pub(super) const TIMER_FILE: &str = "--workload_timer_file";
pub(super) const MOST_DATA: &str = "--max_gen_data";
/// The interval of a job that sends nothing: longer than any simulation.
pub const SILENT_NS: Nanos = 1e15;
const USUAL_PAYLOAD_BYTES: f64 = 1024.0;

/// By background job, the time between two of a rank's messages, from some moment on.
#[derive(Clone, Debug, PartialEq)]
pub struct Rates {
    /// That moment.
    pub from_ns: Nanos,
    /// In the order of [`Background::jobs`].
    pub intervals_ns: Vec<Nanos>,
}

/// What a case's background jobs send, and when.
#[derive(Clone, Debug)]
pub struct Background {
    /// Their numbers.
    pub jobs: Vec<JobId>,
    /// By background job, how many messages a rank sends at a time.
    pub messages: Vec<f64>,
    /// The size of a message.
    pub payload_bytes: f64,
    /// The most that a node can send; infinite if the config does not say.
    pub bytes_per_ns: f64,
    /// From time 0 on. The last rates stay.
    pub schedule: Vec<Rates>,
}

/// What decides one job's rate.
#[derive(Default)]
struct Orders {
    /// The times at which the period file sets an interval.
    periods: Vec<(Nanos, Nanos)>,
    silence_ns: Option<(Nanos, Nanos)>,
    /// How often a rank sends before it has reached `--max_gen_data`.
    most_sends: Option<f64>,
}

impl Background {
    /// The most changes that CODES takes for a job.
    pub const MAX_CHANGES: usize = 512;

    pub(super) fn of_command(setup: &Setup, command: &Invocation) -> Result<Self, Error> {
        let payload_bytes = command.number("--payload_sz")?.unwrap_or(USUAL_PAYLOAD_BYTES);
        let most_bytes = command.number(MOST_DATA)?.filter(|&bytes| bytes > 0.0);
        let files = [PERIOD_FILE, TIMER_FILE].map(|flag| command.value(flag));
        Self::read(setup, files, payload_bytes, most_bytes)
    }

    /// That of a run whose command is not known. Its period and timer files go by their names.
    pub fn in_folder(setup: &Setup, folder: &Path) -> Result<Self, Error> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
        paths.retain(|path| path.is_file() && path.extension().is_none_or(|end| end != "json"));
        let named = |word: &str| {
            let has = |name: &std::ffi::OsStr| name.to_string_lossy().to_lowercase().contains(word);
            paths.iter().filter(|path| path.file_name().is_some_and(has)).min()?.to_str()
        };
        Self::read(setup, [named("period"), named("timer")], USUAL_PAYLOAD_BYTES, None)
    }

    fn read(
        setup: &Setup,
        [period_file, timer_file]: [Option<&str>; 2],
        payload_bytes: f64,
        most_bytes: Option<f64>,
    ) -> Result<Self, Error> {
        let mut orders = Vec::from_iter(setup.jobs.iter().map(|_| Orders::default()));
        if let Some(path) = period_file {
            read_periods(&mut Numbers::of(path)?, &mut orders)?;
        }
        if let Some(path) = timer_file {
            let mut numbers = Numbers::of(path)?;
            for job in &mut orders {
                if !numbers.is_empty() {
                    let (from_ns, to_ns) = (numbers.next()?, numbers.next()?);
                    job.silence_ns = (0.0 < from_ns && from_ns < to_ns).then_some((from_ns, to_ns));
                }
            }
        }

        let (mut jobs, mut messages, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        for (job, mut orders) in setup.jobs.iter().zip(orders) {
            if job.is_synthetic() {
                let count = match job.workload.as_str() {
                    "synthetic3" => job.ranks.saturating_sub(1) as f64,
                    "synthetic4" => 4.0,
                    _ => 1.0,
                };
                orders.most_sends = most_bytes.map(|bytes| (bytes / payload_bytes / count).ceil());
                changes.push(orders.changes(first_interval_ns(job)?));
                jobs.push(job.job);
                messages.push(count);
            }
        }
        let bytes_per_ns = setup.bandwidth(LinkKind::Terminal).unwrap_or(f64::INFINITY);
        Ok(Self { jobs, messages, payload_bytes, bytes_per_ns, schedule: merged(&changes) })
    }
}

fn first_interval_ns(job: &JobSetup) -> Result<Nanos, Error> {
    let arguments = job.parameters.get(JobSetup::ARGUMENTS);
    let interval = arguments.and_then(|text| text.split(' ').nth(1)?.parse::<Nanos>().ok());
    interval.filter(|&ns| ns > 0.0).map(|ns| ns.min(SILENT_NS)).ok_or_else(|| {
        Error::bad_input(format!("{} needs an interval above 0", job.job.name(Some(&job.workload))))
    })
}

impl Orders {
    /// When the job's interval changes, and to what, from time 0 on.
    fn changes(mut self, first_ns: Nanos) -> Vec<(Nanos, Nanos)> {
        self.periods.sort_by(|a, b| a.0.total_cmp(&b.0));
        // A rank looks at its interval only when it sends, so a change waits for that.
        let mut changes = vec![(0.0, first_ns)];
        for (time_ns, interval_ns) in self.periods {
            let (since_ns, old_ns) = changes[changes.len() - 1];
            let from_ns = since_ns + ((time_ns - since_ns).max(0.0) / old_ns).ceil() * old_ns;
            changes.retain(|change| change.0 < from_ns);
            changes.push((from_ns, interval_ns.min(SILENT_NS)));
        }
        if let Some((from_ns, to_ns)) = self.silence_ns {
            let resumed_ns = interval_at(&changes, to_ns);
            changes.retain(|change| !(from_ns..=to_ns).contains(&change.0));
            changes.extend([(from_ns, SILENT_NS), (to_ns, resumed_ns)]);
            changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        if let Some(mut left) = self.most_sends {
            for at in 0..changes.len() {
                let (from_ns, interval_ns) = changes[at];
                let to_ns = changes.get(at + 1).map_or(f64::INFINITY, |next| next.0);
                if from_ns + left * interval_ns <= to_ns {
                    changes.truncate(at + 1);
                    changes.push((from_ns + left * interval_ns, SILENT_NS));
                    break;
                }
                left -= (to_ns - from_ns) / interval_ns;
            }
        }
        changes
    }
}

fn interval_at(changes: &[(Nanos, Nanos)], time_ns: Nanos) -> Nanos {
    changes[changes.partition_point(|change| change.0 <= time_ns) - 1].1
}

/// One schedule from each job's changes.
fn merged(changes: &[Vec<(Nanos, Nanos)>]) -> Vec<Rates> {
    let mut times_ns = Vec::from_iter(changes.iter().flatten().map(|change| change.0));
    times_ns.push(0.0);
    times_ns.sort_by(f64::total_cmp);
    let mut schedule = Vec::<Rates>::new();
    for from_ns in times_ns {
        let intervals_ns = Vec::from_iter(changes.iter().map(|job| interval_at(job, from_ns)));
        if schedule.last().is_none_or(|last| last.intervals_ns != intervals_ns) {
            schedule.push(Rates { from_ns, intervals_ns });
        }
    }
    schedule
}

/// For each job a count, and then so many of `time:interval`.
fn read_periods(numbers: &mut Numbers<'_>, orders: &mut [Orders]) -> Result<(), Error> {
    for job in orders {
        let count = if numbers.is_empty() { 0.0 } else { numbers.next()? };
        if count.fract() != 0.0 || count > Background::MAX_CHANGES as f64 {
            let most = Background::MAX_CHANGES;
            return Err(numbers.error(format!("{count} is no count of changes from 0 to {most}")));
        }
        for _ in 0..count as usize {
            let (time_ns, interval_ns) = (numbers.next()?, numbers.next()?);
            if interval_ns == 0.0 {
                return Err(numbers.error("an interval must be above 0".to_owned()));
            }
            job.periods.push((time_ns, interval_ns));
        }
    }
    Ok(())
}

/// The numbers of a file in which, as for CODES, the ends of lines mean nothing.
struct Numbers<'a> {
    path: &'a str,
    /// With their lines, from the last to the first.
    left: Vec<(u64, String)>,
    line: u64,
}

impl<'a> Numbers<'a> {
    fn of(path: &'a str) -> Result<Self, Error> {
        let mut left = Vec::new();
        for (number, line) in (1..).zip(read_text(path)?.replace(':', " ").lines()) {
            left.extend(line.split_whitespace().map(|word| (number, word.to_owned())));
        }
        left.reverse();
        Ok(Self { path, left, line: 1 })
    }

    fn is_empty(&self) -> bool {
        self.left.is_empty()
    }

    fn next(&mut self) -> Result<f64, Error> {
        let Some((line, word)) = self.left.pop() else {
            return Err(self.error("the file ends where a number must follow".to_owned()));
        };
        self.line = line;
        let number = word.parse().ok().filter(|number| (0.0..f64::MAX).contains(number));
        let shown = crate::fields::shown(word.as_bytes());
        number.ok_or_else(|| self.error(format!("{shown} is no number of 0 or more")))
    }

    fn error(&self, cause: String) -> Error {
        Error::bad_input(cause).at(self.path).on_line(self.line)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_changes_give_the_sends_of_a_rank_that_goes_from_one_to_the_next() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..200 {
            let mut periods = Vec::new();
            for _ in 0..8 {
                let interval_ns = [1.0, 7.0, 300.0][random.random_range(0..3)];
                periods.push((random.random_range(0.0..1000.0), interval_ns));
            }
            let changes = Orders { periods: periods.clone(), ..Orders::default() }.changes(5.0);
            periods.push((0.0, 5.0));
            periods.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut now_ns = 0.0;
            while now_ns < 1500.0 {
                let interval_ns = interval_at(&periods, now_ns);
                // The interval holds until the next send.
                assert_eq!(interval_at(&changes, now_ns), interval_ns);
                assert_eq!(interval_at(&changes, now_ns + interval_ns - 0.5), interval_ns);
                now_ns += interval_ns;
            }
        }
    }

    #[test]
    fn a_timer_and_a_limit_on_data_silence_a_job() {
        let orders =
            Orders { silence_ns: Some((100.0, 300.0)), most_sends: Some(30.0), periods: vec![] };
        let changes = orders.changes(10.0);
        assert_eq!(changes[..3], [(0.0, 10.0), (100.0, SILENT_NS), (300.0, 10.0)]);
        assert_eq!((changes[3].0.round(), changes[3].1), (500.0, SILENT_NS));
    }
}
