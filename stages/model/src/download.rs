//! Downloading a pretrained model. Nothing enters the cache before it has been checked.
//!
//! The hub's own Rust client neither trusts the system's certificates nor checks what arrives.

use std::cell::Cell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use hf_hub::Cache;
use reqwest::blocking::{Client, Response};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode, Url};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use safetensors::tensor::Metadata;
use serde::de::IgnoredAny;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TENSORS: &str = "model.safetensors";
pub(crate) const FILES: [&str; 3] = [CONFIG, TOKENIZER, TENSORS];

const MAX_HEADER: u64 = 16 << 20;
/// The pauses before a request is made again, which double from a second on.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new().with_max_times(5);
/// The longest pause that a server may ask for, in seconds.
const LONGEST_PAUSE: u64 = 120;
const MAX_REDIRECTS: usize = 10;
const GIT_HASH_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

type Failure = Box<dyn std::error::Error>;

/// Why one request for a file has failed.
struct Attempt {
    failure: Failure,
    /// Whether the server is busy, or its answer broke off.
    is_worth_repeating: bool,
    /// The pause that the server has asked for.
    pause: Option<Duration>,
}

impl Attempt {
    fn failed(failure: impl Into<Failure>, is_worth_repeating: bool) -> Self {
        Self { failure: failure.into(), is_worth_repeating, pause: None }
    }
}

/// Lays the files out as Hugging Face's own clients do, so that they share the cache.
pub(crate) fn download(name: &str, cache: &Cache) -> Result<PathBuf, Failure> {
    let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let hub = Hub::new(name, cache)?;
    let commit = hub.get(CONFIG, |_, said| Ok(said.commit.clone()))?;
    let commit = commit.unwrap_or_else(|| "main".to_owned());

    let repository = cache.model(name.to_owned());
    let folder = repository.pointer_path(&commit);
    std::fs::create_dir_all(&folder)?;
    for file in FILES.into_iter().filter(|file| check(file, &folder.join(file)).is_err()) {
        log::info!("downloading {name}/{file}");
        let mut partial = tempfile::NamedTempFile::new_in(&folder)?;
        let hash = hub.get(file, |mut response, said| {
            partial.as_file().set_len(0).and_then(|()| partial.rewind())?;
            response.copy_to(&mut partial)?;
            Ok(said.hash.clone())
        })?;
        check(file, partial.path()).map_err(|cause| {
            format!("what arrived as {file} is something else, such as a proxy's page ({cause})")
        })?;
        if let Some(hash) = hash
            && hash_like(&hash, partial.path())? != hash
        {
            return Err(
                format!("what arrived as {file} is damaged: the hub's hash is {hash}").into()
            );
        }
        // A cache may be shared, and temporary files are private.
        partial.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        partial.persist(folder.join(file))?;
    }
    repository.create_ref(&commit)?;
    Ok(folder)
}

/// Whether what is at `path` is complete, and of the kind that its name on the hub says.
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

/// A file's hash, of the kind that `hash` is: SHA-256 for large files, and git's for the others.
fn hash_like(hash: &str, path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut context = Context::new(&SHA256);
    if hash.len() == GIT_HASH_DIGITS {
        context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        context.update(format!("blob {}\0", path.metadata()?.len()).as_bytes());
    }
    while !file.fill_buf()?.is_empty() {
        context.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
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

/// What the hub says of a file. A plain web server in its place says nothing.
#[derive(Default)]
struct Said {
    commit: Option<String>,
    hash: Option<String>,
}

impl Said {
    /// The first word counts: the storage that the hub redirects to has hashes of its own.
    fn note(&mut self, headers: &HeaderMap) {
        let hex = |name: &str| {
            let value =
                headers.get(name)?.to_str().ok()?.trim_start_matches("W/").trim_matches('"');
            let is_hex = !value.is_empty() && value.chars().all(|c| c.is_ascii_hexdigit());
            is_hex.then(|| value.to_lowercase())
        };
        let commit = hex("x-repo-commit");
        let hash = hex("x-linked-etag").or_else(|| hex("etag").filter(|_| commit.is_some()));
        let hash = hash.filter(|hash| [GIT_HASH_DIGITS, SHA256_DIGITS].contains(&hash.len()));
        self.commit = self.commit.take().or(commit);
        self.hash = self.hash.take().or(hash);
    }
}

/// One model on the hub.
struct Hub {
    client: Client,
    url: Url,
    token: Option<String>,
}

impl Hub {
    fn new(name: &str, cache: &Cache) -> Result<Self, Failure> {
        let endpoint =
            variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        // It fails if a provider was chosen already, which serves as well.
        #[expect(deprecated, reason = "ring builds in a fraction of the time of the default")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().redirect(Policy::none()).connect_timeout(Duration::from_secs(10));
        Ok(Self {
            client: client.timeout(Duration::from_secs(300)).build()?,
            url: Url::parse(&format!("{}/{name}/resolve/main/", endpoint.trim_end_matches('/')))?,
            token: variable("HF_TOKEN").or_else(|| cache.token()),
        })
    }

    /// Follows redirects itself, since the hub's hash is in the first of them.
    fn send(&self, method: &Method, mut url: Url) -> reqwest::Result<(Response, Said)> {
        let mut said = Said::default();
        let mut redirects = 0;
        loop {
            let mut request = self.client.request(method.clone(), url.clone());
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.url.origin()) {
                request = request.bearer_auth(token.trim());
            }
            let response = request.send()?;
            said.note(response.headers());
            let target = response.headers().get("location").and_then(|value| value.to_str().ok());
            match target.and_then(|target| url.join(target).ok()) {
                Some(next) if response.status().is_redirection() && redirects < MAX_REDIRECTS => {
                    url = next;
                    redirects += 1;
                }
                _ => return Ok((response, said)),
            }
        }
    }

    /// Passes a file to `take`, and again if the server is busy or its answer breaks off.
    fn get<T>(
        &self,
        file: &str,
        mut take: impl FnMut(Response, &Said) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let url = self.url.join(file)?;
        // The server's pause takes the place of the usual one.
        let asked = Rc::new(Cell::new(None));
        let granted = Rc::clone(&asked);
        (|| self.try_to_get(&url, &mut take))
            .retry(RETRIES)
            .when(|attempt| attempt.is_worth_repeating)
            .notify(|attempt, usual| {
                let pause = attempt.pause.unwrap_or(usual);
                log::warn!("{file}: {}; trying again in {} s", attempt.failure, pause.as_secs());
                asked.set(attempt.pause);
            })
            .sleep(move |usual| std::thread::sleep(granted.get().unwrap_or(usual)))
            .call()
            .map_err(|attempt| attempt.failure)
    }

    fn try_to_get<T>(
        &self,
        url: &Url,
        take: impl FnOnce(Response, &Said) -> Result<T, Failure>,
    ) -> Result<T, Attempt> {
        let (response, mut said) = self.send(&Method::GET, url.clone()).map_err(|error| {
            // A node without a network should hear of it at once.
            let broke_off = error.is_request() && !error.is_connect() && !error.is_timeout();
            Attempt::failed(error, broke_off)
        })?;
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let cause = format!("the hub answers {status}; check the name and HF_TOKEN");
            return Err(Attempt::failed(cause, false));
        }
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
            let seconds = asked.and_then(|seconds| seconds.parse::<u64>().ok());
            let pause = seconds.map(|seconds| Duration::from_secs(seconds.min(LONGEST_PAUSE)));
            return Err(Attempt {
                pause,
                ..Attempt::failed(format!("the hub answers {status}"), true)
            });
        }
        let response =
            response.error_for_status().map_err(|error| Attempt::failed(error, false))?;

        // Some mirrors tell the hash only as the hub's own client asks for it.
        if status.is_success()
            && said.hash.is_none()
            && let Ok((_, of_head)) = self.send(&Method::HEAD, url.clone())
        {
            said = Said { commit: said.commit.or(of_head.commit), hash: of_head.hash };
        }
        take(response, &said).map_err(|error| {
            let broke_off = error.is::<reqwest::Error>();
            Attempt::failed(error, broke_off)
        })
    }
}
