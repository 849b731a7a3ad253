//! The file system and S3, and how long a server that fails is waited for.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};
use smart_core::{Error, ErrorKind};
use tokio::runtime::Runtime;

use crate::certificates::Untrusted;
use crate::s3::{self, NO_CREDENTIALS};

/// A request is repeated for this long. One that gets no answer takes another 30 s.
const PATIENCE: Duration = Duration::from_secs(40);
pub(crate) const PART_BYTES: usize = 8 << 20;

/// The server has used up the patience.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the server has been failing for {seconds} s: {cause}")]
struct Outage {
    noticed: Instant,
    seconds: u64,
    cause: String,
}

/// Without this, every request that cleans up after an outage would wait as long again.
static LAST_OUTAGE: Mutex<Option<Outage>> = Mutex::new(None);

pub(crate) type Opened = Result<(Arc<dyn ObjectStore>, Path), Error>;

fn misplaced(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::wrap(ErrorKind::BadLocation, error)
}

pub(crate) fn local(path: &std::path::Path) -> Opened {
    // Object paths cannot hold `..`, and only the part of a path that exists can be resolved.
    let absolute = std::path::absolute(path).map_err(misplaced)?;
    let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        return Err(Error::bad_input(format!("{} is a file, not a folder", existing.display())));
    }
    let rest = absolute.strip_prefix(existing).map_err(misplaced)?;
    let resolved = existing.canonicalize().map_err(misplaced)?.join(rest);
    let root = Path::from_absolute_path(resolved).map_err(misplaced)?;
    Ok((Arc::new(LocalFileSystem::new().with_fsync(true)), root))
}

/// Lets HTTP clients speak TLS. The default provider takes minutes to compile, so there is none.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which no object store asks for"
)]
fn choose_tls_provider() {
    // It fails if one was chosen already, which serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) fn s3(bucket: &str, prefix: &str) -> Opened {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(3), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 200, retry_timeout: PATIENCE };
    choose_tls_provider();
    let builder = s3::builder(runtime())?.with_bucket_name(bucket).with_retry(retry);
    let objects = builder.build().map_err(|error| Error::bad_input(explained(&error)))?;
    Ok((Arc::new(objects), Path::parse(prefix).map_err(misplaced)?))
}

/// Makes a request. The client itself repeats one that reaches no server, but not one whose answer
/// breaks off.
pub(crate) async fn with_retries<T, F: Future<Output = object_store::Result<T>>>(
    is_remote: bool,
    request: impl Fn() -> F,
) -> object_store::Result<T> {
    if !is_remote {
        return request().await;
    }
    check_no_outage()?;
    let start = Instant::now();
    let is_failure =
        |error: &object_store::Error| matches!(error, object_store::Error::Generic { .. });
    let at_once = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(2);
    let result = (request.retry(at_once).sleep(tokio::time::sleep))
        .when(|error| is_failure(error) && start.elapsed() <= PATIENCE && check_no_outage().is_ok())
        .await;

    if let Some(error) = result.as_ref().err().filter(|error| is_failure(error)) {
        if start.elapsed() > PATIENCE {
            let (seconds, cause) = (start.elapsed().as_secs(), explained(error));
            let outage = Outage { noticed: Instant::now(), seconds, cause };
            *LAST_OUTAGE.lock().unwrap_or_else(PoisonError::into_inner) = Some(outage);
        }
        check_no_outage()?;
    }
    result
}

fn check_no_outage() -> object_store::Result<()> {
    match &*LAST_OUTAGE.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(outage) if outage.noticed.elapsed() < PATIENCE => {
            Err(object_store::Error::Generic { store: "S3", source: outage.clone().into() })
        }
        _ => Ok(()),
    }
}

/// Uploads a large object in parts, so that a lost connection costs one of them.
pub(crate) async fn put(
    objects: &dyn ObjectStore,
    is_remote: bool,
    path: &Path,
    content: Bytes,
) -> object_store::Result<()> {
    if !is_remote || content.len() <= PART_BYTES {
        return objects.put(path, content.into()).await.map(drop);
    }
    let mut upload =
        WriteMultipart::new_with_chunk_size(objects.put_multipart(path).await?, PART_BYTES);
    for start in (0..content.len()).step_by(PART_BYTES) {
        upload.wait_for_capacity(4).await?;
        upload.put(content.slice(start..content.len().min(start + PART_BYTES)));
    }
    upload.finish().await.map(drop)
}

/// Whether an object is missing from a bucket or a folder that is there.
pub(crate) fn is_missing_object(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::NotFound { .. })
        && s3_code(error).as_deref() != Some("NoSuchBucket")
}

/// The code in the server's answer, which the client hands on only as the answer's XML.
fn s3_code(error: &object_store::Error) -> Option<String> {
    crate::xml::content(&error.to_string(), "Code").map(str::to_owned)
}

/// Whether the server has refused the credentials, or what they were used for.
pub(crate) fn is_denied(error: &object_store::Error) -> bool {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
        || s3_code(error).as_deref() == Some("AccessDenied")
}

/// A failure in a user's words. A server's answer can quote the credentials, so they are taken out.
pub(crate) fn explained(error: &object_store::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    let root = causes.last().unwrap_or(error);
    let code = s3_code(error);
    s3::redacted(match code.as_deref() {
        _ if root.is::<Outage>() || root.is::<Untrusted>() => root.to_string(),
        Some("NoSuchBucket") => "the bucket does not exist (NoSuchBucket)".to_owned(),
        _ if is_denied(error) && s3::is_anonymous() => {
            format!("the server denies access, and {NO_CREDENTIALS}")
        }
        Some(code @ ("SignatureDoesNotMatch" | "InvalidAccessKeyId" | "AccessDenied")) => format!(
            "the server denies access ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or the profile in ~/.aws"
        ),
        _ if error.to_string().contains(&root.to_string()) => error.to_string(),
        _ => format!("{error}: {root}"),
    })
}

pub(crate) fn runtime() -> &'static Runtime {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().expect("a thread for I/O can be started")
    })
}
