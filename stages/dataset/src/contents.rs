//! The record of a commit to a folder of results.

use serde::{Deserialize, Serialize};

use crate::checksum::Checksum;

/// Which files a folder has. One that it does not mention is of format 1, and unchecked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub(crate) format_version: u32,
    /// Counts the commits; 0 before the first.
    pub(crate) version: u64,
    /// The folder in which the new files lie until they have been moved into place.
    pub(crate) draft: String,
    /// In the order in which they are moved.
    pub(crate) files: Vec<File>,
    /// Which of them this commit brings. Only its writer needs to know.
    #[serde(skip)]
    pub(crate) written: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct File {
    pub(crate) name: String,
    /// None for a file that the folder must not have.
    pub(crate) content: Option<Checksum>,
}

impl Contents {
    pub(crate) fn file(&self, name: &str) -> Option<&File> {
        self.files.iter().find(|file| file.name == name)
    }

    pub(crate) fn checksum(&self, name: &str) -> Option<&Checksum> {
        self.file(name)?.content.as_ref()
    }

    pub(crate) fn drafted(&self, name: &str) -> String {
        format!("{}/{name}", self.draft)
    }
}
