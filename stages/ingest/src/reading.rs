//! Whether a run's tables are read as they are, or are converted as a whole first.

use std::collections::BTreeMap;

use smart_core::{Error, ErrorKind, HOUR_NS, JobId, Link, Names, Nanos};
use smart_dataset::Quantity;

use crate::fields::MAX_LINE;
use crate::recorded::{
    Content, LoggedSteps, Naming, Recording, SampleColumns, Steps, earliest_sample, origin_before,
};
use crate::samples::Survey;
use crate::{InputFile, MarkFile, RunOptions, SampleKind, Samples, Topology};

/// Which of a run's files are read as a whole when it is opened.
///
/// Most runs need none to be, and their files are read once, in parallel. Only a file's start is
/// looked at beforehand, so a restart or a late poll may show further down. The reader then fails with
/// an error from which this learns, and the run is opened again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub(crate) whole_marks: bool,
    pub(crate) whole_samples: bool,
}

impl Reading {
    /// Whether the error calls for a closer reading than this. If so, this becomes that.
    pub fn learn(&mut self, error: &Error) -> bool {
        let before = *self;
        self.whole_marks |= error.kind == ErrorKind::IrregularMarks;
        self.whole_samples |= error.kind == ErrorKind::IrregularSamples;
        *self != before
    }

    /// Calls `attempt` with closer readings, for as long as its errors call for one.
    pub fn until_right<T>(mut attempt: impl FnMut(Self) -> Result<T, Error>) -> Result<T, Error> {
        let mut reading = Self::default();
        loop {
            match attempt(reading) {
                Err(error) if reading.learn(&error) => {}
                Err(error)
                    if matches!(
                        error.kind,
                        ErrorKind::IrregularMarks | ErrorKind::IrregularSamples
                    ) =>
                {
                    return Err(error.with_kind(ErrorKind::BadInput));
                }
                result => return result,
            }
        }
    }
}

/// What decides how a run's tables are read.
pub(crate) struct Tables<'a> {
    pub(crate) options: &'a RunOptions,
    pub(crate) naming: &'a Naming,
    pub(crate) names: &'a Names,
    pub(crate) reading: Reading,
}

/// A real application's steps as marks.
pub(crate) struct ConvertedMarks {
    pub(crate) file: MarkFile,
    pub(crate) steps: BTreeMap<JobId, LoggedSteps>,
    pub(crate) job_names: BTreeMap<JobId, String>,
    /// Where the clock did not start with the jobs, the time from which all count, and the words for it.
    pub(crate) origin: Option<(Nanos, String)>,
}

/// A run's samples, and the ports that have none.
pub(crate) struct OpenSamples {
    pub(crate) samples: Samples,
    pub(crate) unsampled: Vec<Link>,
}

impl Tables<'_> {
    fn recording(&self, files: Vec<InputFile>, origin_ns: Nanos, content: Content) -> Recording {
        let (naming, names) = (self.naming.clone(), self.names.clone());
        Recording { files, naming, names, origin_ns, content, table: Default::default() }
    }

    /// Converts logs of steps. `sample_tables` share their clock.
    pub(crate) fn marks(
        &self,
        files: Vec<InputFile>,
        sample_tables: Option<&[InputFile]>,
        warnings: &mut Vec<String>,
    ) -> Result<ConvertedMarks, Error> {
        let has_samples = sample_tables.is_some();
        let mut steps = Steps::read(&files, self.naming, self.names, has_samples)?;
        let mut origin = None;
        if let Some(first_ns) = steps.foreign_start_ns {
            let sampled_ns = earliest_sample(sample_tables.unwrap_or_default(), self.naming)?;
            if sampled_ns < HOUR_NS {
                return Err(files[0].error(
                    "its times are dates, or those of a clock that did not start with the job, but the \
                     samples count from 0; give both the same clock",
                ));
            }
            origin = Some(origin_before(first_ns.min(sampled_ns)));
        }

        let origin_ns = origin.as_ref().map_or(0.0, |(origin_ns, _)| *origin_ns);
        let job_names = std::mem::take(&mut steps.job_names);
        let (table, steps, notes) = steps.into_table(origin_ns);
        warnings.extend(notes.iter().map(|note| format!("{}: {note}", files[0])));
        let file = self.recording(files, origin_ns, Content::Steps { has_samples }).holding(table);
        let file = MarkFile::recognise(&file, &file.head(MAX_LINE)?, false).expect("it is plain");
        Ok(ConvertedMarks { file, steps, job_names, origin })
    }

    /// Opens the samples, whose times are to count from `origin_ns`.
    pub(crate) fn samples(
        &self,
        (kind, files): (SampleKind, Vec<InputFile>),
        topology: &Topology,
        origin_ns: Nanos,
        warnings: &mut Vec<String>,
    ) -> Result<OpenSamples, Error> {
        let options = self.options;
        if kind != SampleKind::Table {
            let samples = Samples::open(kind, files, topology, options, warnings)?;
            return Ok(OpenSamples { samples, unsampled: Vec::new() });
        }
        let open = |files, options: &RunOptions, warnings: &mut Vec<String>| {
            let samples = Samples::open(kind, files, topology, options, warnings)?;
            let survey = Survey::of(&samples, topology)?;
            let unsampled = survey.unsampled(topology);
            Ok::<_, Error>((OpenSamples { samples, unsampled }, survey))
        };

        if origin_ns == 0.0 && self.may_be_plain(&files[0])? {
            let mut own = Vec::new();
            match open(files.clone(), options, &mut own) {
                Ok((opened, survey))
                    if survey.is_plain(&opened.samples, options.totals.is_none()) =>
                {
                    warnings.extend(own);
                    return Ok(opened);
                }
                Ok(_) => {}
                Err(error) => return Err(error),
            }
        }

        let content =
            Content::Counters { wanted: options.counters.clone(), totals: options.totals.clone() };
        let (file, totals, notes) = self.recording(files, origin_ns, content).of_counters()?;
        warnings.extend(notes.iter().map(|note| format!("{file}: {note}")));
        // The conversion has kept only those that are wanted, but a model needs them in its order.
        let is_long =
            |names: &Vec<String>| names.iter().any(|name| name.eq_ignore_ascii_case("value"));
        let counters = options.counters.clone().filter(|names| !is_long(names));
        let (mut opened, _) =
            open(vec![file], &RunOptions { counters, ..options.clone() }, warnings)?;
        for counter in &mut opened.samples.counters {
            if counter.quantity == Quantity::Level && totals.contains(&counter.name) {
                counter.quantity = Quantity::Accumulated;
            }
        }
        Ok(opened)
    }

    /// What can be told from the options, the header and the first row.
    fn may_be_plain(&self, file: &InputFile) -> Result<bool, Error> {
        let head = file.head(MAX_LINE)?;
        // The plain reader says what is wrong with it.
        let Some((header, columns)) = SampleColumns::of(&head, self.naming) else {
            return Ok(true);
        };
        Ok(!self.reading.whole_samples
            && self.names.routers.is_empty()
            && self.names.ports.is_empty()
            && self.options.totals.as_ref().is_none_or(Vec::is_empty)
            && columns.are_plain(&head, &header, self.naming))
    }
}
