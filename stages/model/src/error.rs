//! Why a model cannot be built.

use std::fmt::Display;

use smart_dataset::ErrorKind;

/// A failure to find, read or place a model.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// GPT-2 is not on this machine, and cannot be had.
    #[error(
        "{name} is not in the Hugging Face cache ({cache}), and the download failed: {cause}. Run \
         `smart fetch` on a node with a network and the same HF_HOME, set model.llm to a folder \
         with the model, or do without it: --set model.backbone=attention puts a small layer in its \
         place, and --set model.kind=auto --set model.start=ridge fits a ridge and trees"
    )]
    Download {
        /// The model's name on the hub.
        name: String,
        /// The cache's folder.
        cache: String,
        /// What went wrong.
        cause: String,
    },
    /// A file is missing, or is not what it should be.
    #[error("{path}: {cause}")]
    File {
        /// The file.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A setting cannot be honoured.
    #[error("{0}")]
    Setting(String),
}

impl Error {
    pub(crate) fn file(path: impl Display, cause: impl Display) -> Self {
        Self::File { path: path.to_string(), cause: cause.to_string() }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Download { .. } => ErrorKind::Machine,
            Self::File { .. } => ErrorKind::BadInput,
            Self::Setting(_) => ErrorKind::Unfit,
        }
    }

    /// Whether the user's arguments or files are at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.kind().is_bad_input()
    }
}
