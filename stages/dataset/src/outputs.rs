//! The pages, pictures and tables that one step of a command writes together.
//!
//! Nothing reads them again, so they need no commit. A hidden record beside them has their
//! checksums, by which the next call [knows its own files](crate::ownership).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_core::Error;

use crate::checksum::Checksum;
use crate::manifest::FORMAT_VERSION;
use crate::store::Store;

/// What to do about another program's file that is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    /// Fail, and write nothing.
    Refuse,
    /// Keep it under another name.
    BackUp,
}

impl Foreign {
    /// What the user wants, who has given `--overwrite` or not.
    pub fn with_overwrite(overwrite: bool) -> Self {
        if overwrite { Self::BackUp } else { Self::Refuse }
    }
}

/// Files that are yet to be written.
pub struct Outputs {
    /// Tells them from the other outputs in their folder.
    label: &'static str,
    input: Option<String>,
    files: Vec<(String, Vec<u8>)>,
}

/// `.smart-<label>.json`.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    format_version: u32,
    input: Option<String>,
    /// The record is written first. So it allows each file its new content and the one before, and
    /// is right wherever a crash comes.
    files: BTreeMap<String, Vec<Checksum>>,
}

impl Outputs {
    /// None yet. They will replace the earlier ones with that `label`.
    pub fn new(label: &'static str) -> Self {
        Self { label, input: None, files: Vec::new() }
    }

    /// Starts the results of one input. Replacing those of another gets a warning.
    pub fn of_input(label: &'static str, input: String) -> Self {
        Self { input: Some(input), ..Self::new(label) }
    }

    /// Adds a file.
    pub fn add(&mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) {
        self.files.push((name.into(), content.into()));
    }

    /// Refuses a folder in which another program's file has one of `names`. Long work asks first.
    pub fn check(&self, folder: &Store, names: &[&str]) -> Result<(), Error> {
        let record = self.record(folder)?;
        folder
            .refuse_foreign(names.iter().copied().filter(|name| !record.files.contains_key(*name)))
    }

    /// Writes them, and removes those of the call before that there are no more.
    pub fn write(self, folder: &Store, foreign: Foreign) -> Result<(), Error> {
        if foreign == Foreign::Refuse {
            self.check(folder, &Vec::from_iter(self.files.iter().map(|(name, _)| name.as_str())))?;
        }
        let old = self.record(folder)?;
        if let Some(input) = old.input.as_ref().filter(|_| old.input != self.input) {
            log::warn!("{folder} held the results of {input}; replacing them");
        }

        let mut files = BTreeMap::new();
        for (name, content) in &self.files {
            let mut allowed = vec![Checksum::of(content)];
            match folder.checksum_of(name)? {
                Some(found) if old.has(name, &found) => allowed.push(found),
                Some(found) if found != allowed[0] => folder.back_up(name, &found)?,
                _ => {}
            }
            files.insert(name.clone(), allowed);
        }
        for name in old.files.keys().filter(|name| !files.contains_key(*name)) {
            if folder.checksum_of(name)?.is_some_and(|found| old.has(name, &found)) {
                folder.delete(name)?;
            }
        }

        let name = self.record_name();
        let record = Record { format_version: FORMAT_VERSION, input: self.input, files };
        folder.put_sealed(&name, &record)?;
        for (name, content) in self.files {
            folder.put(&name, content)?;
        }
        Ok(())
    }

    fn record_name(&self) -> String {
        format!(".smart-{}.json", self.label)
    }

    /// A record that is missing or damaged vouches for nothing.
    fn record(&self, folder: &Store) -> Result<Record, Error> {
        match folder.get_versioned(&self.record_name(), FORMAT_VERSION) {
            Err(error) if error.is_bad_input() => Ok(Record::default()),
            read => read,
        }
    }
}

impl Record {
    fn has(&self, name: &str, content: &Checksum) -> bool {
        self.files.get(name).is_some_and(|allowed| allowed.contains(content))
    }
}

#[cfg(test)]
mod tests {
    use smart_core::ErrorKind;

    use super::*;

    fn write(folder: &Store, files: &[(&str, &str)], foreign: Foreign) -> Result<(), Error> {
        let mut outputs = Outputs::new("test");
        for &(name, content) in files {
            outputs.add(name, content);
        }
        outputs.write(folder, foreign)
    }

    /// The content of each visible file, in the order of their names.
    fn contents(folder: &Store) -> Vec<bytes::Bytes> {
        let mut objects = folder.list("").unwrap();
        objects.retain(|object| !object.name.starts_with('.'));
        objects.iter().map(|object| folder.get(&object.name).unwrap()).collect()
    }

    #[test]
    fn own_files_are_replaced_and_removed() {
        let folder = Store::in_memory();
        write(&folder, &[("a", "1"), ("b", "2")], Foreign::Refuse).unwrap();
        write(&folder, &[("a", "3")], Foreign::Refuse).unwrap();
        assert_eq!(contents(&folder), ["3"]);
    }

    #[test]
    fn a_foreign_file_is_refused_before_anything_is_written_or_else_backed_up() {
        let folder = Store::in_memory();
        folder.put("b", "mine").unwrap();
        let files = [("a", "1"), ("b", "2")];
        assert!(matches!(
            write(&folder, &files, Foreign::Refuse),
            Err(Error { kind: ErrorKind::Occupied, .. })
        ));
        assert_eq!(folder.list("").unwrap().len(), 1);
        write(&folder, &files, Foreign::BackUp).unwrap();
        assert_eq!(contents(&folder), ["1", "2", "mine"]);
    }

    #[test]
    fn an_edited_file_is_never_lost() {
        let folder = Store::in_memory();
        write(&folder, &[("a", "1"), ("b", "2")], Foreign::Refuse).unwrap();
        folder.put("a", "edited a").unwrap();
        folder.put("b", "edited b").unwrap();
        write(&folder, &[("a", "3")], Foreign::Refuse).unwrap();
        assert_eq!(contents(&folder), ["3", "edited a", "edited b"]);
    }

    #[test]
    fn files_without_a_record_are_known_by_a_signature() {
        let folder = Store::in_memory();
        folder.put("a.svg", "old picture").unwrap();
        folder.put("b.json", r#"{"program_version": "0.1.0"}"#).unwrap();
        write(&folder, &[("a.svg", "1"), ("b.json", "2")], Foreign::Refuse).unwrap();
        assert_eq!(contents(&folder)[..3], ["1", "old picture", "2"]);
    }
}
