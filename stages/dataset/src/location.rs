//! Where something is: on a file system, or on S3.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use smart_core::Error;

use crate::error::bad_location;

/// A file or a folder. It need not exist.
///
/// ```
/// use smart_dataset::Location;
///
/// let run = Location::parse("s3://lab/runs/a/")?;
/// assert_eq!(run.join("alloc.conf").to_string(), "s3://lab/runs/a/alloc.conf");
/// assert_eq!(Location::parse("file:///my%20runs")?, Location::parse("/my runs")?);
/// # Ok::<(), smart_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Location {
    /// On a file system.
    Path(PathBuf),
    /// On S3.
    S3 {
        /// The bucket's name.
        bucket: String,
        /// What follows it, which may be nothing.
        key: String,
    },
}

impl Location {
    /// Reads a path, a `file://` URL or an `s3://bucket/key` URL.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| bad_location(text, cause);
        match text.split_once("://") {
            None => Ok(Self::Path(without_last_slash(text).into())),
            Some(("file", rest)) => {
                let path = rest.strip_prefix("localhost").unwrap_or(rest);
                if !path.starts_with('/') {
                    return Err(refuse("a file URL needs an absolute path: file:///folder"));
                }
                let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
                Ok(Self::Path(without_last_slash(&path).into()))
            }
            Some(("s3", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                // A secret can hold a slash, so the `@` may come after the bucket's end.
                if let Some((_, place)) = rest.rsplit_once('@').filter(|_| bucket.contains(':')) {
                    let cause = "credentials belong in the AWS variables, and not in a URL";
                    return Err(bad_location(format!("s3://…@{place}"), cause));
                }
                if bucket.is_empty() {
                    return Err(refuse("an S3 URL needs a bucket: s3://bucket/folder"));
                }
                Ok(Self::S3 {
                    bucket: bucket.to_owned(),
                    key: key.trim_end_matches('/').to_owned(),
                })
            }
            Some((scheme, _)) => {
                Err(refuse(&format!("{scheme}:// is unknown; use a path, file:// or s3://")))
            }
        }
    }

    /// Its path, if it is on a file system.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::S3 { .. } => None,
        }
    }

    /// One spelling of a path or URL, from whichever folder and through whichever links it is named.
    pub fn spelling(text: &str) -> String {
        let path = Self::parse(text).ok().and_then(|given| given.path()?.canonicalize().ok());
        path.map_or_else(|| text.to_owned(), |path| path.display().to_string())
    }

    /// What `name` is within this folder.
    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Path(path) => Self::Path(path.join(name)),
            Self::S3 { bucket, key } => {
                let key = if key.is_empty() { name.to_owned() } else { format!("{key}/{name}") };
                Self::S3 { bucket: bucket.clone(), key }
            }
        }
    }

    /// What a user in this folder means by `text`: a URL, an absolute path or a relative one.
    pub fn resolve(&self, text: &str) -> Result<Self, Error> {
        Ok(match Self::parse(text)? {
            Self::Path(path) if path.is_relative() => self.join(without_last_slash(text)),
            complete => complete,
        })
    }

    /// The folder that it is in, and its name there. A root and a bucket have neither.
    pub fn split(&self) -> Option<(Self, String)> {
        match self {
            Self::Path(path) => {
                let name = path.file_name()?.to_string_lossy().into_owned();
                Some((Self::Path(path.parent()?.to_owned()), name))
            }
            Self::S3 { key, .. } if key.is_empty() => None,
            Self::S3 { bucket, key } => {
                let (folder, name) = key.rsplit_once('/').unwrap_or(("", key));
                Some((Self::S3 { bucket: bucket.clone(), key: folder.to_owned() }, name.to_owned()))
            }
        }
    }
}

fn without_last_slash(path: &str) -> &str {
    Some(path.trim_end_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(path)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::S3 { bucket, key } if key.is_empty() => write!(f, "s3://{bucket}"),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}

impl TryFrom<String> for Location {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Self::parse(&text)
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_resolved_from_its_folder_unless_it_is_complete() {
        for (folder, text, expected) in [
            ("runs/a/", "links.csv", "runs/a/links.csv"),
            ("runs/a", "/etc/net.conf", "/etc/net.conf"),
            ("runs/a", "s3://lab/net.conf", "s3://lab/net.conf"),
            ("s3://lab", "a/links.csv", "s3://lab/a/links.csv"),
            ("s3://lab/a", "file://localhost/net.conf", "/net.conf"),
        ] {
            let resolved = Location::parse(folder).unwrap().resolve(text).unwrap();
            assert_eq!(resolved.to_string(), expected);
            let (parent, name) = resolved.split().unwrap();
            assert_eq!(parent.join(&name), resolved);
        }
    }

    #[test]
    fn a_secret_in_a_url_is_refused_and_not_repeated() {
        let error = Location::parse("s3://key:se/cret@lab/out").unwrap_err().to_string();
        assert!(error.starts_with("s3://…@lab/out: credentials"), "{error}");
    }
}
