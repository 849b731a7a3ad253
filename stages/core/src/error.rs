//! The one error of every stage.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What kind of failure an error is. The exit status follows from it, and so does whether other
/// runs and jobs go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, the config or an input file is wrong.
    BadInput,
    /// Marks do not follow the rules row by row. They may make sense if they are read as a whole.
    IrregularMarks,
    /// A table does not have one row for each port and interval, and so must be read as a whole.
    IrregularSamples,
    /// A path or URL is no place where a store can be.
    BadLocation,
    /// Nothing is stored under that name.
    NotFound,
    /// A stored object is not what its name promises.
    Damaged,
    /// A folder holds another program's files, or the results of other settings.
    Occupied,
    /// The settings do not go with a job's data.
    Unfit,
    /// A job has too few iterations.
    TooShort,
    /// The work would not fit in memory.
    TooLarge,
    /// A training's loss is no longer a number.
    Diverged,
    /// A signal asked the processes to stop.
    Stopped,
    /// Another writer committed first.
    Conflict,
    /// The machine, the network or a server failed.
    Machine,
}

impl ErrorKind {
    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(self) -> bool {
        !matches!(self, Self::Diverged | Self::Stopped | Self::Conflict | Self::Machine)
    }
}

/// 2 for bad usage, config or input, and 1 for anything else.
pub fn exit_status(kind: ErrorKind) -> u8 {
    if kind.is_bad_input() { 2 } else { 1 }
}

/// A failure of any stage. It can travel between processes, but leaves its source behind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    /// What kind it is. Callers decide by this, and never by the words.
    pub kind: ErrorKind,
    /// The file, folder or setting, with the line where there is one. Without it, the cause says
    /// which run or job is meant.
    pub place: Option<String>,
    /// What went wrong.
    pub cause: String,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error without a place.
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self { kind, place: None, cause: cause.to_string(), source: None }
    }

    /// An error whose cause is that of another library, which stays its source.
    pub fn wrap(kind: ErrorKind, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(kind, &source).with_source(source)
    }

    /// The user's arguments, config or files are at fault.
    pub fn bad_input(cause: impl Display) -> Self {
        Self::new(ErrorKind::BadInput, cause)
    }

    /// The settings do not go with a job's data.
    pub fn unfit(cause: impl Display) -> Self {
        Self::new(ErrorKind::Unfit, cause)
    }

    /// A job has too few iterations.
    pub fn too_short(cause: impl Display) -> Self {
        Self::new(ErrorKind::TooShort, cause)
    }

    /// A stored object is not what its name promises.
    pub fn damaged(cause: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, cause)
    }

    /// The machine, the network or another program is at fault.
    pub fn machine(cause: impl Display) -> Self {
        Self::new(ErrorKind::Machine, cause)
    }

    /// A network's loss stopped being a number `when`, which reads like "in epoch 3".
    pub fn diverged(when: impl Display) -> Self {
        Self::new(ErrorKind::Diverged, format!("the loss is not finite {when}"))
    }

    /// A signal ended a training `when`, which reads like "after epoch 3".
    pub fn stopped(when: impl Display) -> Self {
        Self::new(
            ErrorKind::Stopped,
            format!("stopped by a signal {when}; the same command resumes"),
        )
    }

    /// Names the file, folder or setting that is at fault.
    pub fn at(self, place: impl Display) -> Self {
        Self { place: Some(place.to_string()), ..self }
    }

    /// Narrows the place to a line of its file. The first line is 1.
    pub fn on_line(self, line: u64) -> Self {
        Self { place: self.place.map(|file| format!("{file}:{line}")), ..self }
    }

    /// Narrows the place to an offset into its file's uncompressed content.
    pub fn at_byte(self, offset: u64) -> Self {
        Self { place: self.place.map(|file| format!("{file}: byte offset {offset}")), ..self }
    }

    /// Adds what the user can do about it.
    pub fn with_advice(self, advice: impl Display) -> Self {
        Self { cause: format!("{}; {advice}", self.cause), ..self }
    }

    /// Makes it an error of another kind.
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Keeps the error of another library that led to it.
    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Whether the user's arguments or data are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind.is_bad_input()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    #[test]
    fn it_names_its_place_and_keeps_its_source() {
        let denied = io::Error::new(io::ErrorKind::PermissionDenied, "denied");
        let error = Error::wrap(ErrorKind::BadInput, denied).at("marks.csv").on_line(3);
        let error = error.with_advice("ask its owner");
        assert_eq!(error.to_string(), "marks.csv:3: denied; ask its owner");
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::PermissionDenied));
    }
}
