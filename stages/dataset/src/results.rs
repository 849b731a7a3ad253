//! A folder of results: files under fixed names, which are replaced together.
//!
//! The new files are committed while they still lie in their draft, and are then moved into place.
//! A reader takes each from wherever it has the committed checksum, so it sees one whole version.

use smart_core::{Error, ErrorKind};

use crate::checksum::Checksum;
use crate::contents::{Contents, File};
use crate::draft::{Draft, names_writer, unfinished, version_of};
use crate::error::optional;
use crate::ledger::{Ledger, Record};
use crate::manifest::FORMAT_VERSION;
use crate::store::Store;
use crate::upload::Upload;
use crate::verified::Verified;

const REMEDY: &str = "to make it again, repeat the command that wrote it with --overwrite";

impl Record for Contents {
    const FOLDER: &str = "commits";
    const COPY: &str = "checksums.json";

    fn version(&self) -> u64 {
        self.version
    }
}

/// A writer's right to replace a folder's results. It lapses when another writer does so.
pub struct Claim {
    store: Store,
    base: Contents,
    draft: Draft,
}

impl Store {
    /// Has `read` see one whole version of a folder of results, with every file checked. It is
    /// called again if a writer replaced that version meanwhile.
    pub fn read_results<T, E: From<Error>>(
        &self,
        read: impl Fn(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.is_of_one_commit() {
            return read(self);
        }
        let store = self.with_remedy(REMEDY);
        let newest = || Ledger::<Contents>::of(&store).newest().map(Option::unwrap_or_default);
        let mut contents = newest()?;
        loop {
            let version = contents.version;
            let result = read(&store.of_commit(contents));
            contents = newest()?;
            if contents.version == version {
                return result;
            }
        }
    }

    /// To be called before the work whose results are to go here.
    pub fn claim(&self) -> Result<Claim, Error> {
        let store = self.unchecked().with_remedy(REMEDY);
        let (base, next) = Ledger::<Contents>::of(&store).salvage()?;
        Ok(Claim { store, base: base.unwrap_or_default(), draft: Draft::of(next) })
    }

    /// Refuses a folder in which another program's file has one of `names`, which a commit needs.
    pub fn check_results(&self, names: &[&str]) -> Result<(), Error> {
        let store = self.unchecked();
        let ledger = Ledger::<Contents>::of(&store);
        if ledger.numbers()?.is_empty() {
            store.refuse_foreign([Contents::COPY])?;
        }
        loop {
            let contents = match ledger.newest() {
                Err(error) if error.is_bad_input() => None,
                read => read?,
            };
            let contents = contents.unwrap_or_default();
            let unrecorded = names.iter().copied().filter(|name| contents.checksum(name).is_none());
            let verdict = store.refuse_foreign(unrecorded);
            // The file may be of a commit that has come since.
            if verdict.is_ok()
                || ledger.newest().ok().flatten().is_none_or(|now| now.version == contents.version)
            {
                return verdict;
            }
        }
    }

    /// Replaces several objects at once, and removes those without content.
    pub fn replace(&self, objects: Vec<(&str, Option<Vec<u8>>)>) -> Result<(), Error> {
        self.claim()?.commit(objects)
    }

    /// Finishes the last commit to a folder of results, in case its writer died before that.
    pub fn finish_commit(&self) -> Result<(), Error> {
        let ledger = Ledger::<Contents>::of(self);
        ledger.newest()?.map_or(Ok(()), |contents| finish_moving(self, &contents))?;
        ledger.repair()
    }

    /// Reads every committed file of a folder of results. Files of format 1 are not counted.
    pub fn verify_results(&self) -> Result<Verified, Error> {
        let store = self.with_remedy(REMEDY);
        let ledger = Ledger::<Contents>::of(&store);
        let files = store.read_results(|commit| {
            let mut verified = Verified::default();
            let contents = ledger.newest()?.unwrap_or_default();
            for file in contents.files.iter().filter(|file| file.content.is_some()) {
                verified.add(commit.get(&file.name).map(|_| true))?;
            }
            Ok::<_, Error>(verified)
        });
        let damage = ledger.damage()?;
        let mut verified = if damage.is_some() { files.unwrap_or_default() } else { files? };
        damage.map_or(Ok(()), |error| verified.add(Err(error)))?;
        Ok(verified)
    }
}

impl Claim {
    /// Fails if it has lapsed, so that long work can stop early.
    pub fn check(&self) -> Result<(), Error> {
        Ledger::<Contents>::of(&self.store).check_free(self.draft.version)
    }

    /// Replaces these files at once, and removes those without content. Others stay.
    ///
    /// If the claim has lapsed it fails with [`ErrorKind::Conflict`]. Until it has committed, any
    /// failure leaves the folder as it was.
    pub fn commit(&self, objects: Vec<(&str, Option<Vec<u8>>)>) -> Result<(), Error> {
        self.commit_with(None, objects)
    }

    /// Starts a file of the commit that is too large to hold.
    pub fn upload(&self, name: &str) -> Upload {
        Upload::new(&self.store, format!("{}/{name}", self.folder()))
    }

    /// [`Self::commit`], with the file that [`Self::upload`] started.
    pub fn commit_with(
        &self,
        upload: Option<Upload>,
        objects: Vec<(&str, Option<Vec<u8>>)>,
    ) -> Result<(), Error> {
        let store = &self.store;
        let ledger = Ledger::<Contents>::of(store);
        let contents = self.contents(upload.as_ref(), &objects);

        // A winner removes this draft, which can make a put fail.
        if let Err(error) = self.write_draft(&contents, upload, objects) {
            let _ = store.remove_folder(&contents.draft);
            return self.check().and(Err(error));
        }
        if let Err(error) = ledger.append(&contents) {
            // A server may yet store a record that it has not confirmed.
            let is_absent = !store.is_remote() && self.check().is_ok();
            if is_absent || error.kind == ErrorKind::Conflict {
                let _ = store.remove_folder(&contents.draft);
            }
            return Err(error);
        }

        // Earlier writers may still be moving their files, and must find none.
        self.remove_drafts(|name| name != self.draft.name())?;
        move_into_place(store, &contents)?;
        ledger.repair()?;
        store.remove_folder(&contents.draft)?;
        self.remove_unfinished_records()?;
        let older = ledger.numbers()?.into_iter().filter(|&number| number < contents.version);
        older.map(Ledger::<Contents>::name).try_for_each(|name| store.remove_sealed(&name))
    }

    fn write_draft(
        &self,
        contents: &Contents,
        upload: Option<Upload>,
        objects: Vec<(&str, Option<Vec<u8>>)>,
    ) -> Result<(), Error> {
        finish_moving(&self.store, &self.base)?;
        self.back_up_what_is_in_the_way(contents)?;
        upload.map_or(Ok(()), Upload::finish)?;
        for (name, content) in objects {
            if let Some(content) = content {
                self.store.put(&contents.drafted(name), content)?;
            }
        }
        Ok(())
    }

    /// Backs up each file that the commit replaces or removes, unless the last one put it there.
    fn back_up_what_is_in_the_way(&self, new: &Contents) -> Result<(), Error> {
        for File { name, content } in &new.files {
            let old = self.base.checksum(name);
            // A file of the last commit that stays is left as it is.
            let is_touched = content.is_none() || new.written.contains(name);
            if is_touched
                && let Some(found) = self.store.checksum_of(name)?
                && ![old, content.as_ref()].contains(&Some(&found))
            {
                // Another writer's files are its own, and they come only after its record.
                self.check()?;
                self.store.back_up(name, &found)?;
            }
        }
        Ok(())
    }

    /// The folder of its draft.
    fn folder(&self) -> String {
        format!("{}/{}", Contents::FOLDER, self.draft.name())
    }

    fn contents(&self, upload: Option<&Upload>, objects: &[(&str, Option<Vec<u8>>)]) -> Contents {
        let draft = self.folder();
        let mut new = Vec::from_iter(upload.map(|upload| File {
            name: upload.place[draft.len() + 1..].to_owned(),
            content: Some(upload.checksum()),
        }));
        new.extend(objects.iter().map(|(name, content)| File {
            name: (*name).to_owned(),
            content: content.as_deref().map(Checksum::of),
        }));
        let mut files = self.base.files.clone();
        files.retain(|old| new.iter().all(|file| file.name != old.name));
        let written = new.iter().map(|file| file.name.clone()).collect();
        files.extend(new);
        let version = self.draft.version;
        Contents { format_version: FORMAT_VERSION, version, draft, files, written }
    }

    /// On a file system, a writer that is killed within a put leaves `<record>#<n>`.
    fn remove_unfinished_records(&self) -> Result<(), Error> {
        let is_left = |name: &str| {
            let number = unfinished(name).and_then(Ledger::<Contents>::number);
            number.is_some_and(|number| number <= self.draft.version)
        };
        let entries = self.store.inventory(Contents::FOLDER)?;
        entries
            .iter()
            .filter(|entry| is_left(&entry.name))
            .try_for_each(|entry| self.store.remove(entry))
    }

    /// Removes those of the chosen drafts that can no longer be committed.
    fn remove_drafts(&self, is_chosen: impl Fn(&str) -> bool) -> Result<(), Error> {
        for name in self.store.folder_names(Contents::FOLDER)? {
            let folder = format!("{}/{name}", Contents::FOLDER);
            let is_past = version_of(&name).is_some_and(|of| of <= self.draft.version);
            // A folder such as `1-20240101` may be the user's.
            if is_past && is_chosen(&name) && (names_writer(&name) || folder == self.base.draft) {
                self.store.remove_folder(&folder)?;
            }
        }
        Ok(())
    }
}

fn finish_moving(store: &Store, contents: &Contents) -> Result<(), Error> {
    if contents.version == 0 || store.list(&contents.draft)?.is_empty() {
        return Ok(());
    }
    move_into_place(store, contents)
}

/// Several writers may do this for one commit at once.
fn move_into_place(store: &Store, contents: &Contents) -> Result<(), Error> {
    let is_newest = || Ledger::<Contents>::of(store).check_free(contents.version + 1).is_ok();
    for File { name, content } in &contents.files {
        if let Some(content) = content {
            optional(store.rename(&contents.drafted(name), name, content.bytes))?;
        } else if is_newest() {
            store.delete(name)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(round: u8) -> Vec<(&'static str, Option<Vec<u8>>)> {
        vec![("a", Some(vec![round; 9])), ("b", Some(vec![round; 9]))]
    }

    fn rounds(store: &Store) -> [u8; 2] {
        store.read_results(|at| Ok::<_, Error>([at.get("a")?[0], at.get("b")?[0]])).unwrap()
    }

    #[test]
    fn of_two_claims_the_first_to_commit_wins() {
        let store = Store::in_memory();
        let [slow, quick] = [store.claim().unwrap(), store.claim().unwrap()];
        quick.commit(files(1)).unwrap();
        assert!(matches!(slow.commit(files(2)), Err(Error { kind: ErrorKind::Conflict, .. })));
        assert_eq!(rounds(&store), [1, 1]);
        assert_eq!(store.list("").unwrap().len(), 4);
    }

    #[test]
    fn a_commit_loses_no_file_that_it_did_not_write() {
        let store = Store::in_memory();
        store.replace(files(1)).unwrap();
        store.put("b", "edited").unwrap();
        store.put("c", "foreign").unwrap();
        assert!(store.check_results(&["a", "b"]).is_ok());
        assert!(matches!(
            store.check_results(&["a", "c"]),
            Err(Error { kind: ErrorKind::Occupied, .. })
        ));

        store.replace([files(2), vec![("c", None)]].concat()).unwrap();
        let mut backups = store.list("").unwrap();
        backups.retain(|object| object.name.ends_with(".bak"));
        let kept = Vec::from_iter(backups.iter().map(|backup| store.get(&backup.name).unwrap()));
        assert_eq!(kept, ["edited", "foreign"]);
    }

    #[test]
    fn a_commit_whose_writer_died_while_moving_reads_whole_and_is_finished() {
        let store = Store::in_memory();
        store.replace(files(1)).unwrap();
        let contents = store.claim().unwrap().contents(None, &files(2));
        store.put("a", vec![2; 9]).unwrap();
        store.put(&contents.drafted("b"), vec![2; 9]).unwrap();
        Ledger::of(&store).append(&contents).unwrap();

        assert_eq!((rounds(&store), store.get("b").unwrap()[0]), ([2, 2], 1));
        store.finish_commit().unwrap();
        assert_eq!(store.get("b").unwrap()[0], 2);
        assert!(store.verify_results().unwrap().damaged.is_empty());
    }

    #[test]
    fn a_commit_removes_every_older_unfinished_record_and_no_newer_one() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap()).unwrap();
        (0..3).for_each(|round| store.replace(files(round)).unwrap());
        let left = [1, 4, 5].map(|at| folder.path().join(Ledger::<Contents>::name(at) + "#1"));
        left.iter().for_each(|path| std::fs::write(path, "{").unwrap());
        store.replace(files(3)).unwrap();
        assert_eq!(left.map(|path| path.exists()), [false, false, true]);
    }

    #[test]
    fn a_reader_beside_racing_writers_sees_only_whole_versions() {
        let folder = tempfile::tempdir().unwrap();
        let store = &Store::open(folder.path().to_str().unwrap()).unwrap();
        store.replace(files(0)).unwrap();
        std::thread::scope(|scope| {
            let write = |first: u8| {
                scope.spawn(move || {
                    for round in first..first + 40 {
                        let result = store.replace(files(round));
                        assert!(
                            matches!(result, Ok(()) | Err(Error { kind: ErrorKind::Conflict, .. })),
                            "{result:?}"
                        );
                    }
                })
            };
            let writers = [1, 50, 100].map(write);
            while !writers.iter().all(|writer| writer.is_finished()) {
                let [a, b] = rounds(store);
                assert_eq!(a, b);
            }
        });
        assert_eq!(rounds(store), ["a", "b"].map(|name| store.get(name).unwrap()[0]));
        assert!(store.verify_results().unwrap().damaged.is_empty());
    }
}
