//! The one folder that requests may read and write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

/// Neither `..` nor a link leads out of it.
pub(crate) struct Folder {
    dir: Dir,
    /// The ways in which an absolute path can spell it.
    spellings: [PathBuf; 2],
}

impl Folder {
    /// Makes it if it is not there.
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        Ok(Self {
            dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
            spellings: [std::path::absolute(path)?, path.canonicalize()?],
        })
    }

    /// What messages call one of its files.
    pub(crate) fn show(&self, path: &str) -> String {
        self.spellings[0].join(path).display().to_string()
    }

    /// Where a file is, for a reader that takes a path.
    pub(crate) fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        self.read(path)?;
        Ok(self.spellings[1].join(self.dir.canonicalize(self.relative(path)?)?))
    }

    pub(crate) fn read(&self, path: &str) -> io::Result<File> {
        let path = self.relative(path)?;
        // Opening a pipe would wait for ever.
        if !self.dir.metadata(path)?.is_file() {
            return Err(io::Error::other("it is no plain file"));
        }
        Ok(self.dir.open(path)?.into_std())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.spellings[1]
    }

    /// Whether anything has that name, even a link that leads nowhere.
    pub(crate) fn has(&self, path: &str) -> io::Result<bool> {
        match self.dir.symlink_metadata(self.relative(path)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    pub(crate) fn remove(&self, name: &str) -> io::Result<()> {
        self.dir.remove_file(name)
    }

    pub(crate) fn append(&self, name: &str) -> io::Result<File> {
        Ok(self.dir.open_with(name, OpenOptions::new().append(true).create(true))?.into_std())
    }

    /// Replaces a file in one step, so that a kill leaves the old or the new one.
    pub(crate) fn replace(
        &self,
        path: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let path = self.relative(path)?;
        let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        self.dir.create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        let draft = path.with_file_name(format!(".{}.smart-draft", name.display()));

        let written = self.dir.create(&draft).and_then(|file| {
            let mut file = BufWriter::new(file);
            write(&mut file)?;
            file.into_inner()?.sync_all()?;
            self.dir.rename(&draft, &self.dir, path)
        });
        written.inspect_err(|_| drop(self.dir.remove_file(&draft)))
    }

    fn relative<'a>(&self, path: &'a str) -> io::Result<&'a Path> {
        let path = Path::new(path);
        let inner = self.spellings.iter().find_map(|folder| path.strip_prefix(folder).ok());
        let path = inner.unwrap_or(path);
        if path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
            let folder = self.spellings[0].display();
            return Err(io::Error::other(format!("only files under --dir ({folder}) are served")));
        }
        Ok(path)
    }
}
