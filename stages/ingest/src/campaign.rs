//! The runs in a folder of runs.
//!
//! Marks make a run, but they may lie in a folder within it. So each folder is judged after those
//! below it: it is their run if it holds what they lack, and else they are runs of their own.

use smart_core::Error;
use smart_dataset::Location;

use crate::RunOptions;
use crate::fields::normalised;
use crate::files::hive::{self, Partition};
use crate::files::{InputFile, Level, Tree, join_partitions};
use crate::recorded::Naming;
use crate::role::{KEYS, Role, sample_kind_by_name};

/// Folders that are part of a run, and no name for one.
const INNER: [&str; 7] = ["lp-io", "output", "outputs", "out", "logs", "log", "marks"];

/// The runs in a folder, at any depth and sorted by path.
///
/// The result is that folder alone if it is one run, or holds none; opening it then says what is wrong.
/// Hidden folders, datasets, and links to folders that are listed anyway are passed over.
pub fn runs_within(options: &RunOptions) -> Result<Vec<String>, Error> {
    let (path, naming) = (options.path.as_str(), Naming::of(options)?);
    let itself = || Ok(vec![path.to_owned()]);
    let Ok(location) = Location::parse(path) else { return itself() };
    let tree = match Tree::at(&location) {
        Ok(tree) => tree,
        Err(error) if !error.is_bad_input() => return Err(error),
        Err(_) => return itself(),
    };
    let runs = Search { tree, location: &location, naming }.below("")?.runs;
    match &runs[..] {
        [] => itself(),
        // A run's files are found this far down.
        [only] if !only.name.contains('/') => itself(),
        _ if runs.iter().all(|run| run.marks == Marks::None) => itself(),
        _ => Ok(runs.iter().map(|run| location.join(&run.name).to_string()).collect()),
    }
}

/// How sure a folder's own files make it that it is a run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Marks {
    #[default]
    None,
    /// Standard output or a table of step times, which may sum up the runs below, or a file that
    /// cannot be read.
    Doubtful,
    /// A table that is saved as a folder, and so may be a part of the run above.
    Parts,
    Sure,
}

/// A folder, and what it holds.
#[derive(Clone, Default)]
struct Holder {
    name: String,
    marks: Marks,
    has_samples: bool,
    /// A network config, links or a workload file.
    has_setup: bool,
}

impl Holder {
    fn include(&mut self, other: &Self) {
        self.marks = self.marks.max(other.marks);
        self.has_samples |= other.has_samples;
        self.has_setup |= other.has_setup;
    }

    fn is_inner(&self) -> bool {
        INNER.contains(&base(&self.name))
    }
}

/// What is in a folder at any depth.
#[derive(Default)]
struct Contents {
    runs: Vec<Holder>,
    /// What belongs to none of them.
    loose: Holder,
}

struct Search<'a> {
    tree: Tree,
    location: &'a Location,
    naming: Naming,
}

impl Search<'_> {
    fn below(&self, name: &str) -> Result<Contents, Error> {
        let mut holder = Holder { name: name.to_owned(), ..Holder::default() };
        let one_run = |run| Ok(Contents { runs: vec![run], ..Contents::default() });
        let Ok(level) = self.tree.level(name) else {
            return one_run(Holder { marks: Marks::Doubtful, ..holder });
        };
        if is_dataset(&level) {
            return Ok(Contents::default());
        }
        let folders = self.look(&level, &mut holder)?;
        if holder.marks == Marks::Sure {
            return one_run(holder);
        }

        let (mut runs, mut unmarked) = (Vec::new(), Vec::new());
        for folder in folders {
            let Contents { runs: within, loose } = self.below(folder)?;
            unmarked.extend(within.is_empty().then_some(loose));
            runs.extend(within);
        }
        let mut rest = holder.clone();
        unmarked.iter().for_each(|folder| rest.include(folder));
        if is_one_run(&rest, &runs) {
            runs.iter().for_each(|run| rest.include(run));
            // Only the table's own folder is a part of something.
            let is_whole = rest.marks == Marks::Parts && !runs.is_empty();
            return one_run(if is_whole { Holder { marks: Marks::Sure, ..rest } } else { rest });
        }
        if runs.is_empty() {
            return Ok(Contents { runs, loose: rest });
        }

        // A campaign's logs repeat its runs. Samples without marks are a run that fails.
        runs.retain(|run| !(run.is_inner() && run.marks == Marks::Doubtful));
        for folder in unmarked.iter().filter(|folder| folder.has_setup && !folder.has_samples) {
            let place = self.location.join(&folder.name);
            log::warn!(
                "{place}: has a simulator's inputs but no marks, so it is not used as a run"
            );
        }
        runs.extend(unmarked.into_iter().filter(|folder| folder.has_samples));
        runs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Contents { runs, loose: Holder::default() })
    }

    /// Notes what a folder's own files and partitions are, and returns its other folders.
    fn look<'a>(&self, level: &'a Level, holder: &mut Holder) -> Result<Vec<&'a str>, Error> {
        let files = level.files.iter().map(InputFile::base_name);
        let names = Vec::from_iter(files.chain(level.folders.iter().map(|name| base(name))));
        if names.contains(&"iteration-logs") {
            holder.marks = Marks::Sure;
            let is_config = |name: &&str| [".conf", ".yaml"].iter().any(|end| name.ends_with(end));
            holder.has_setup = names.iter().any(is_config);
            holder.has_samples = names.iter().any(|name| name.contains("stats-output"))
                || level.files.iter().any(|file| sample_kind_by_name(file).is_some());
            return Ok(Vec::new());
        }

        // One part stands for all of a table's.
        let (parts, files): (Vec<_>, Vec<_>) =
            level.files.iter().partition(|file| hive::is_part(file.base_name()) && file.is_table());
        for file in files.into_iter().chain(parts.into_iter().find(|part| part.size > 0)) {
            self.note(file, holder)?;
            if holder.marks == Marks::Sure && holder.name.is_empty() {
                return Ok(Vec::new());
            }
        }

        let (mut folders, mut partitioned_by) = (Vec::new(), Vec::new());
        for folder in &level.folders {
            let column = Partition::of(base(folder)).map(|partition| partition.column);
            if column.is_some() && partitioned_by.contains(&column) {
                continue;
            }
            match self.first_part(folder) {
                Some(part) => {
                    self.note(&part, holder)?;
                    partitioned_by.push(column);
                }
                None => folders.push(folder.as_str()),
            }
        }
        Ok(folders)
    }

    /// A file of the table that a folder is a partition of. Runs have such names too: `seed=1`.
    fn first_part(&self, folder: &str) -> Option<InputFile> {
        let partition = Partition::of(base(folder))?;
        let Level { files, folders } = self.tree.level(folder).ok()?;
        if files.is_empty() {
            return self.first_part(folders.first()?);
        }
        let is_key = KEYS.contains(&normalised(partition.column.as_bytes()).as_str());
        let is_part = |file: &InputFile| match hive::is_part(file.base_name()) {
            true => file.is_table(),
            false => is_key && files.len() == 1 && file.is_table(),
        };
        let is_leaf = folders.is_empty() && files.iter().all(is_part);
        files.iter().max_by_key(|file| file.size).filter(|_| is_leaf).cloned()
    }

    fn note(&self, file: &InputFile, holder: &mut Holder) -> Result<(), Error> {
        let is_part = hive::is_part(file.base_name()) || parent(&file.name) != holder.name;
        let marks = match self.role(file) {
            Ok(Role::Marks(marks)) if marks.is_output() => Marks::Doubtful,
            Ok(Role::Marks(marks)) if is_part && marks.is_table() => Marks::Parts,
            Ok(Role::Marks(_)) => Marks::Sure,
            Ok(Role::Steps) => Marks::Doubtful,
            Ok(role) => {
                holder.has_samples |= matches!(role, Role::Samples(_));
                holder.has_setup |= matches!(role, Role::Network | Role::Links | Role::Workloads);
                Marks::None
            }
            Err(error) if !error.is_bad_input() => return Err(error),
            Err(_) => Marks::Doubtful,
        };
        holder.marks = holder.marks.max(marks);
        Ok(())
    }

    fn role(&self, file: &InputFile) -> Result<Role, Error> {
        let mut unreadable = Vec::new();
        let files = vec![file.clone().recognised()?];
        let joined = join_partitions(self.location, files, &KEYS, &mut unreadable);
        let Some(file) = joined.first() else { return Err(unreadable.swap_remove(0).1) };
        match Role::of(file, &self.naming)? {
            Role::Other => file.check_format().map(|()| Role::Other),
            role => Ok(role),
        }
    }
}

/// Whether a folder is one run with those that hold marks below it. `rest` is what else it has.
fn is_one_run(rest: &Holder, below: &[Holder]) -> bool {
    let is_near = |run: &Holder| parent(&run.name) == rest.name;
    let is_bare = |run: &Holder| !run.has_samples && !run.has_setup;
    let marked = Vec::from_iter(below.iter().filter(|run| run.marks > Marks::Doubtful));
    match below {
        [] => rest.marks > Marks::None,
        _ if rest.marks == Marks::Parts => below.iter().all(|run| run.marks < Marks::Sure),
        [only] if !is_near(only) => {
            let is_listed = parent(parent(&only.name)) == rest.name;
            is_listed && is_bare(only) && !is_bare(rest)
        }
        _ if !below.iter().all(is_near) => false,
        _ if below.iter().all(Holder::is_inner) => true,
        _ if rest.has_samples && below.iter().all(is_bare) => true,
        // The other folders hold only logs, or files that cannot be read.
        _ if marked.len() == 1 && below.len() > 1 && below.iter().all(is_bare) => {
            marked[0].marks == Marks::Parts || marked[0].is_inner()
        }
        [only] => {
            only.marks == Marks::Parts && is_bare(only)
                || rest.has_setup && !only.has_setup
                || rest.has_samples && !only.has_samples
                || rest.marks > Marks::None && is_bare(only)
        }
        _ => false,
    }
}

/// A dataset's own tables have the columns of marks.
fn is_dataset(level: &Level) -> bool {
    level.folders.iter().any(|folder| base(folder) == "parts")
        && (level.folders.iter().any(|folder| base(folder) == "versions")
            || level.files.iter().any(|file| file.base_name() == "manifest.json"))
}

fn base(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

fn parent(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}
