//! A changed copy of a case, in a folder of its own, and what the simulator writes there.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use smart_core::iterations::{Finished, finished};
use smart_core::marks::{Mark, Predicted, RankMarks};
use smart_core::statistics::mean;
use smart_core::{Error, JobId, JobSetup, Marking, Nanos, Rank, Setup, TerminalId};

use super::background::{MOST_DATA, PERIOD_FILE, Rates, SILENT_NS, TIMER_FILE};
use super::runnable::{
    ALLOCATION_FILE, END, JobLine, OUTPUTS, RunnableCase, WORKLOAD_FILE, program,
};
use super::{odd_jobs, output, skeletons, workloads};
use crate::fields::MAX_LINE;
use crate::{MarkFile, Placement};

const MARKS: &str = "iteration-logs";
/// A sample's jobs get at least so many iterations, so that none ends within it.
const ENOUGH_ITERATIONS: u32 = 1000;
/// ROSS takes seeds below 2³¹ − 325.
const SEEDS: u64 = 1 << 30;

/// How a sample departs from its case.
pub struct Variant<'a> {
    /// The applications that take part.
    pub jobs: &'a [JobId],
    /// The background's rates.
    pub schedule: &'a [Rates],
    /// Its seeds are made from this and from the case's own.
    pub number: usize,
}

/// A simulation that is ready to start.
pub struct ShortRun {
    /// Its working folder.
    pub folder: PathBuf,
    /// Its command.
    pub words: Vec<String>,
    /// By the number of an application in the case, the iterations that it has here.
    pub planned: BTreeMap<JobId, u32>,
    /// Its jobs, under the numbers that they have here.
    setup: Setup,
    /// By those numbers, theirs in the case.
    originals: Vec<JobId>,
}

impl RunnableCase {
    /// Writes the inputs of a variant, or else of the case itself, into an empty `folder`. They are
    /// copies, so that nothing which the simulator writes can reach the user's files.
    pub fn prepare(&self, folder: &Path, variant: Option<&Variant<'_>>) -> Result<ShortRun, Error> {
        // An input may lie above the working folder, and so must its copy.
        let ups = |path: &String| path.split('/').filter(|part| *part == "..").count();
        let relative = Vec::from_iter(self.inputs.iter().filter(|path| !path.starts_with('/')));
        let depth = relative.iter().map(|path| ups(path)).max().unwrap_or(0);
        let mut run = ShortRun {
            folder: (0..depth).fold(folder.to_owned(), |folder, _| folder.join("run")),
            words: Vec::new(),
            planned: BTreeMap::new(),
            setup: Setup::default(),
            originals: Vec::new(),
        };
        for path in relative {
            let content = std::fs::read(path).map_err(|error| Error::bad_input(error).at(path))?;
            run.write(path, &content)?;
        }

        let (mut jobs, mut slots, mut periods) = (String::new(), String::new(), String::new());
        for line in &self.lines {
            let Some(fields) = self.add_job(&mut run, line, variant)? else { continue };
            let _ = writeln!(jobs, "{}", fields.join(" "));
            let _ = writeln!(
                slots,
                "{}",
                Vec::from_iter(line.slots.iter().map(u32::to_string)).join(" ")
            );
            let _ = writeln!(periods, "{}", self.periods(line, &fields[3], variant));
        }

        let mut command = self.command.clone();
        let mut files = vec![(WORKLOAD_FILE, "workload", jobs), (ALLOCATION_FILE, "alloc", slots)];
        if let Some(variant) = variant {
            for flag in [PERIOD_FILE, TIMER_FILE, MOST_DATA] {
                command.set(flag, None);
            }
            if periods.contains(':') {
                files.push((PERIOD_FILE, "periods", periods));
            }
            for flag in (1..=4).map(|number| format!("--rng-seed{number}")) {
                let source = format!("{flag} {:?} {}", command.value(&flag), variant.number);
                let seed = 1 + xxhash_rust::xxh3::xxh3_64(source.as_bytes()) % SEEDS;
                command.set(&flag, Some(&seed.to_string()));
            }
        }
        for (flag, stem, content) in files {
            let mut name = format!("{stem}.conf");
            if run.folder.join(&name).exists() {
                name = format!("sample-{name}");
            }
            run.write(&name, content.as_bytes())?;
            command.set(flag, Some(&name));
        }
        for (flag, name) in OUTPUTS {
            command.set(flag, command.value(flag).map(|_| name));
        }
        command.set(END, None);
        run.words = command.words();
        let config_at = run.words.iter().rposition(|word| word == "--").unwrap_or(0);
        for word in &mut run.words[..config_at] {
            if let Some(path) = program(word).filter(|_| Path::new(word).is_file()) {
                *word = path.display().to_string();
            }
        }
        Ok(run)
    }

    /// Returns the job's line of the workload file, or none if the job is left out.
    fn add_job(
        &self,
        run: &mut ShortRun,
        line: &JobLine,
        variant: Option<&Variant<'_>>,
    ) -> Result<Option<[String; 4]>, Error> {
        let job = &line.marked;
        let mut fields = line.fields.clone();
        let mut planned = job.iterations;
        match variant {
            Some(variant) if job.is_synthetic() => {
                let interval_ns = variant.schedule[0].intervals_ns[self.background_position(job)];
                // In a parallel run only one process follows a period file, and the others keep to this.
                if self.command.processes() == Some(1) || interval_ns == SILENT_NS {
                    fields[3] = interval_ns.to_string();
                }
            }
            Some(variant) if !variant.jobs.contains(&job.job) => {
                if line.json.is_none() || !self.sets_frequency_of(job, variant.jobs) {
                    return Ok(None);
                }
                planned = Some(0);
            }
            Some(_) if line.json.is_some() => planned = planned.max(Some(ENOUGH_ITERATIONS)),
            _ => {}
        }

        // The case itself keeps an installed workload, whose copy here may differ from it.
        let is_as_given = variant.is_none()
            && !workloads::is_json(&fields[1])
            && job.marking == self.setup.jobs[job.job.index()].marking;
        if let Some(mut json) = line.json.clone().filter(|_| !is_as_given) {
            if let Some(count) = planned.filter(|_| planned != job.iterations) {
                skeletons::set_iterations(&mut json, job, count);
            }
            fields[1] = format!("job-{}.json", job.job);
            run.write(&fields[1], json.to_string().as_bytes())?;
        }
        run.planned.extend(planned.filter(|&count| count > 0).map(|count| (job.job, count)));
        run.setup.jobs.push(JobSetup { job: JobId(run.originals.len() as u32), ..job.clone() });
        run.originals.push(job.job);
        Ok(Some(fields))
    }

    fn background_position(&self, job: &JobSetup) -> usize {
        self.background.jobs.partition_point(|&other| other < job.job)
    }

    /// All jobs of a process compute at the `cpu_freq` of the last that it loads. So a job with
    /// another frequency must be loaded, though it has ended.
    fn sets_frequency_of(&self, job: &JobSetup, others: &[JobId]) -> bool {
        let frequency = |id: JobId| self.setup.jobs[id.index()].parameters.get("cpu_freq");
        others.iter().any(|&other| frequency(other) != frequency(job.job))
    }

    /// A job's line of the period file, if the workload file gives it the interval `first`.
    fn periods(&self, line: &JobLine, first: &str, variant: Option<&Variant<'_>>) -> String {
        let mut changes = Vec::new();
        if let Some(variant) = variant.filter(|_| line.marked.is_synthetic()) {
            let mut old_ns = first.parse().unwrap_or(0.0);
            for Rates { from_ns, intervals_ns } in variant.schedule {
                let new_ns = intervals_ns[self.background_position(&line.marked)];
                if new_ns != old_ns {
                    // A change waits for the next send, so it is made just before the one that is meant.
                    let time_ns = (from_ns - f64::min(old_ns, new_ns) / 2.0).max(1.0);
                    changes.push(format!(" {time_ns:.0}:{new_ns}"));
                    old_ns = new_ns;
                }
            }
        }
        format!("{}{}", changes.len(), changes.concat())
    }
}

impl ShortRun {
    /// Where its standard output and error are to go.
    pub const OUTPUT: &str = "output.txt";

    fn write(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        let path = self.folder.join(name);
        let parent = PathBuf::from_iter(path.components().filter(|it| *it != Component::CurDir));
        let made = std::fs::create_dir_all(parent.parent().unwrap_or(&self.folder));
        let written = made.and_then(|()| std::fs::write(&path, content));
        written.map_err(|error| Error::machine(error).at(path.display()))
    }

    /// How many bytes of marks there are.
    pub fn marked_bytes(&self) -> u64 {
        let files = self.folder.join(MARKS).read_dir().into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|about| about.len()).sum()
    }

    /// By an application's number in the case, the iterations that its ranks have finished. A rank
    /// whose process has written none of its marks yet is not waited for.
    pub fn finished(&self) -> Result<BTreeMap<JobId, Vec<Finished>>, Error> {
        let folder = self.folder.join(MARKS).display().to_string();
        let mut jobs = BTreeMap::new();
        for (id, mut marks) in self.marks(&folder)? {
            let job = &self.setup.jobs[id.index()];
            let refuse = |rank: Rank, cause: String| {
                Error::bad_input(format!("job {id} rank {} {cause}", rank.0)).at(&folder)
            };
            if job.marking == Marking::Meaningless {
                as_cycles(&mut marks);
            }
            let mut ranks = Vec::new();
            for (rank, marks) in marks {
                let mut checked = RankMarks::new(marks[0].node, TerminalId(0));
                let pushed = marks.iter().try_for_each(|mark| checked.push(mark));
                pushed.and_then(|()| checked.check()).map_err(|bad| refuse(rank, bad.cause))?;
                ranks.push(checked);
            }
            let done = finished(&Vec::from_iter(&ranks), 0, &Predicted::default());
            jobs.insert(
                self.originals[id.index()],
                done.map_err(|(at, bad)| refuse(at, bad.cause))?,
            );
        }
        Ok(jobs)
    }

    fn marks(&self, folder: &str) -> Result<BTreeMap<JobId, BTreeMap<Rank, Vec<Mark>>>, Error> {
        let mut odd_jobs = odd_jobs::of_setup(&self.setup);
        odd_jobs.retain(|id, _| self.setup.jobs[id.index()].marking != Marking::Meaningless);
        let mut jobs = BTreeMap::<JobId, BTreeMap<Rank, Vec<Mark>>>::new();
        if !Path::new(folder).is_dir() {
            return Ok(jobs);
        }
        for file in crate::list(folder)? {
            let Some(mut file) = MarkFile::recognise(&file, &file.head(MAX_LINE)?, true) else {
                continue;
            };
            file.odd_jobs.clone_from(&odd_jobs);
            for chunk in file.file.chunks(crate::Framing::Lines, 0)? {
                let chunk = chunk?;
                // A block of marks ends anywhere, also within a number.
                let open = chunk.open_line();
                file.parse(&chunk, &Placement::one_to_one(), |mark, offset| {
                    if Some(offset) != open && mark.job.index() < self.originals.len() {
                        jobs.entry(mark.job).or_default().entry(mark.rank).or_default().push(mark);
                    }
                })?;
            }
        }
        Ok(jobs)
    }

    /// When an application ended, by what the simulator prints as it exits.
    pub fn printed_end_ns(&self, job: JobId) -> Option<Nanos> {
        let here = &self.setup.jobs[self.originals.binary_search(&job).ok()?];
        let mut files = crate::list(self.folder.to_str()?).ok()?;
        files.retain(|file| file.name == Self::OUTPUT);
        output::ends_in_output(&files, here.job, here.ranks).ok()?.pop()
    }
}

/// Makes one mark of each cycle of `periodic_aggressor`. It marks 0 and 1 around its burst, before
/// and after which it does the same work.
fn as_cycles(ranks: &mut BTreeMap<Rank, Vec<Mark>>) {
    let half_of_last_gap = |marks: &Vec<Mark>| {
        let pair = marks.windows(2).rfind(|pair| pair[0].iteration == 1);
        pair.map_or(marks[0].end_ns, |pair| (pair[1].end_ns - pair[0].end_ns) / 2.0)
    };
    let work_ns = mean(ranks.values().map(half_of_last_gap));
    for marks in ranks.values_mut() {
        marks.retain(|mark| mark.iteration == 1);
        for (cycle, mark) in (0..).zip(marks) {
            (mark.iteration, mark.end_ns) = (cycle, mark.end_ns + work_ns);
        }
    }
    // No cycle is complete until each rank is through its first burst.
    if ranks.values().any(Vec::is_empty) {
        ranks.clear();
    }
}
