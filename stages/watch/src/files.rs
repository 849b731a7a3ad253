//! Keeping up with a run's folder, in which files appear and grow.

use std::collections::BTreeMap;

use smart_core::Error;
use smart_dataset::Location;
use smart_ingest::{Case, InputFile, Reading, Run, RunOptions};

/// A file of marks or samples is what its first bytes say, once it has this many.
const KNOWN_BYTES: u64 = 256 << 10;
/// Any other file may still turn out to hold marks while it is shorter than this.
const SEARCHED_BYTES: u64 = 4 << 20;

pub(crate) struct Files {
    options: RunOptions,
    reading: Reading,
    /// By name, as they were at the last look.
    listed: BTreeMap<String, InputFile>,
    /// None until the folder has marks.
    pub(crate) run: Option<Run>,
    /// The run's case, as it was when the run was opened.
    pub(crate) case: Case,
    /// Why there is no run, or why it has no samples, though there are files for them.
    pub(crate) obstacle: Option<Error>,
}

/// What a look at the folder found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Look {
    Same,
    /// The run's files have other sizes or stamps.
    Written,
    /// The files were recognised anew.
    Reopened,
}

impl Files {
    pub(crate) fn new(options: RunOptions) -> Self {
        Self {
            options,
            reading: Reading::default(),
            listed: BTreeMap::new(),
            run: None,
            case: Case::default(),
            obstacle: None,
        }
    }

    pub(crate) fn look(&mut self) -> Result<Look, Error> {
        let now = match smart_ingest::list(&self.options.path) {
            // A script that restarts a simulation may remove its whole folder first.
            Err(_) if is_gone(&self.options.path) => Vec::new(),
            listed => listed?,
        };
        let now = now.into_iter().map(|file| (file.name.clone(), file));
        let before = std::mem::replace(&mut self.listed, now.collect());
        let is_same = |file: &InputFile| {
            before
                .get(&file.name)
                .is_some_and(|old| (old.size, &old.stamp) == (file.size, &file.stamp))
        };
        let changed: Vec<&InputFile> = self.listed.values().filter(|file| !is_same(file)).collect();
        let mut look = if changed.is_empty() { Look::Same } else { Look::Written };

        let mut followed: BTreeMap<String, &mut InputFile> = BTreeMap::new();
        if let Some(Run { marks, samples, .. }) = &mut self.run {
            let of_samples = samples.iter_mut().flat_map(|samples| &mut samples.files);
            let files = marks
                .iter_mut()
                .map(|marks| &mut marks.file)
                .chain(of_samples.map(|s| &mut s.file));
            followed.extend(files.map(|file| (file.name.clone(), file)));
        }
        // The config may name a file outside the folder.
        let mut is_doubtful = before.len() != self.listed.len()
            || followed.keys().any(|name| !self.listed.contains_key(name))
            || !changed.is_empty() && followed.values().any(|file| file.is_converted());
        for file in changed {
            let smallest = before.get(&file.name).map_or(0, |old| old.size.min(file.size));
            match followed.get_mut(&file.name) {
                Some(known) => {
                    known.size = file.size;
                    known.stamp.clone_from(&file.stamp);
                    is_doubtful |= smallest < KNOWN_BYTES;
                }
                None => is_doubtful |= smallest < SEARCHED_BYTES || self.obstacle.is_some(),
            }
        }
        if is_doubtful || self.run.is_none() && self.obstacle.is_none() {
            self.open();
            look = Look::Reopened;
        }
        Ok(look)
    }

    /// Opens the run again if an error calls for a closer reading, and says whether it did.
    pub(crate) fn reopen_after(&mut self, error: &Error) -> bool {
        let has_learnt = self.reading.learn(error);
        if has_learnt {
            self.open();
        }
        has_learnt
    }

    /// Samples that cannot be read yet do not hold the marks up.
    fn open(&mut self) {
        self.obstacle = None;
        let marks_alone = RunOptions { samples: Some(Vec::new()), ..self.options.clone() };
        for options in [&self.options, &marks_alone] {
            match Run::open_with_case(options, self.reading) {
                Ok((run, case)) => {
                    (self.run, self.case) = (Some(run), case);
                    return;
                }
                Err(error) => self.obstacle = Some(error),
            }
        }
        self.run = None;
    }
}

fn is_gone(folder: &str) -> bool {
    Location::parse(folder).is_ok_and(|location| location.path().is_some_and(|path| !path.exists()))
}
