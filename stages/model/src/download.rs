//! Downloading a pretrained model. Nothing enters the cache before it has been checked.
//!
//! The hub's own Rust client neither trusts the system's certificates nor checks what arrives.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::Cache;
use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use safetensors::tensor::Metadata;
use serde::de::IgnoredAny;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TENSORS: &str = "model.safetensors";
pub(crate) const FILES: [&str; 3] = [CONFIG, TOKENIZER, TENSORS];

const MAX_HEADER: u64 = 16 << 20;
/// The pauses before a request is made again, in seconds, unless the server asks for another.
const PAUSES: [u64; 5] = [1, 2, 4, 8, 16];
const LONGEST_PAUSE: u64 = 120;

type Failure = Box<dyn std::error::Error>;

/// Lays the files out as Hugging Face's own clients do, so that they share the cache.
pub(crate) fn download(name: &str, cache: &Cache) -> Result<PathBuf, Failure> {
    let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let hub = Hub::new(name, cache)?;
    let commit = hub.get(CONFIG, |response| {
        let commit = response.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
        let is_hash = |id: &&str| !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit());
        Ok(commit.filter(is_hash).unwrap_or("main").to_owned())
    })?;

    let repository = cache.model(name.to_owned());
    let folder = repository.pointer_path(&commit);
    std::fs::create_dir_all(&folder)?;
    for file in FILES.into_iter().filter(|file| check(file, &folder.join(file)).is_err()) {
        log::info!("downloading {name}/{file}");
        let mut partial = tempfile::NamedTempFile::new_in(&folder)?;
        hub.get(file, |mut response| {
            partial.as_file().set_len(0).and_then(|()| partial.rewind())?;
            Ok(response.copy_to(&mut partial)?)
        })?;
        check(file, partial.path()).map_err(|cause| {
            format!("what arrived as {file} is something else, such as a proxy's page ({cause})")
        })?;
        // A cache may be shared, and temporary files are private.
        partial.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        partial.persist(folder.join(file))?;
    }
    repository.create_ref(&commit)?;
    Ok(folder)
}

/// Whether what is at `path` is whole, and of the kind that its name on the hub says.
pub(crate) fn check(file: &str, path: &Path) -> io::Result<()> {
    if file == TENSORS {
        return tensor_header(&File::open(path)?).map(drop);
    }
    let fields: HashMap<String, IgnoredAny> = serde_json::from_slice(&std::fs::read(path)?)?;
    let keys: &[&str] = if file == CONFIG { &["model_type", "n_embd"] } else { &["model"] };
    if keys.iter().any(|key| fields.contains_key(*key)) {
        return Ok(());
    }
    Err(io::Error::other(format!("it has no `{}`", keys[0])))
}

/// The header of a safetensors file that is not cut, and where its tensors start.
pub(crate) fn tensor_header(file: &File) -> io::Result<(Metadata, u64)> {
    let mut length = [0; 8];
    file.read_exact_at(&mut length, 0)?;
    let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER) as usize];
    file.read_exact_at(&mut header, 8)?;
    let metadata: Metadata = serde_json::from_slice(&header)?;
    let start = 8 + header.len() as u64;
    match file.metadata()?.len().cmp(&(start + metadata.data_len() as u64)) {
        Ordering::Less => Err(io::ErrorKind::UnexpectedEof.into()),
        Ordering::Greater => Err(io::Error::other("it goes on after its tensors")),
        Ordering::Equal => Ok((metadata, start)),
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// One model on the hub.
struct Hub {
    client: Client,
    url: String,
    token: Option<String>,
}

impl Hub {
    fn new(name: &str, cache: &Cache) -> Result<Self, Failure> {
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        smart_dataset::choose_tls_provider();
        let client = Client::builder().connect_timeout(Duration::from_secs(10));
        Ok(Self {
            client: client.timeout(Duration::from_secs(300)).build()?,
            url: format!("{}/{name}/resolve/main", endpoint.trim_end_matches('/')),
            token: variable("HF_TOKEN").or_else(|| cache.token()),
        })
    }

    /// Passes a file to `take`, and again if the server is busy or its answer breaks off.
    fn get<T>(
        &self,
        file: &str,
        mut take: impl FnMut(Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let request = self.client.get(format!("{}/{file}", self.url));
            // The client drops the token when it is redirected to another host.
            let request = self.token.iter().fold(request, |to, token| to.bearer_auth(token.trim()));
            let mut pause = |error: Failure, asked: Option<u64>| {
                let Some(usual) = pauses.next() else { return Err(error) };
                let seconds = asked.unwrap_or(usual).min(LONGEST_PAUSE);
                log::warn!("{file}: {error}; trying again in {seconds} s");
                std::thread::sleep(Duration::from_secs(seconds));
                Ok(())
            };
            let response = match request.send() {
                // A node without a network should hear of it at once.
                Err(error) if error.is_request() && !error.is_connect() && !error.is_timeout() => {
                    pause(error.into(), None)?;
                    continue;
                }
                sent => sent?,
            };
            let status = response.status();
            let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
            let asked: Option<u64> = asked.and_then(|seconds| seconds.parse().ok());

            let error: Failure = match status {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    return Err(
                        format!("the hub answers {status}; check the name and HF_TOKEN").into()
                    );
                }
                _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    format!("the hub answers {status}").into()
                }
                _ => match take(response.error_for_status()?) {
                    Err(error) if error.is::<reqwest::Error>() => error,
                    result => return result,
                },
            };
            pause(error, asked)?;
        }
    }
}
