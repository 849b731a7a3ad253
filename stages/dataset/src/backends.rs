//! The file system and S3, and how long a server that fails is waited for.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart};

/// A request is repeated for this long. One that gets no answer takes another 30 s.
const PATIENCE: Duration = Duration::from_secs(40);
const PART_BYTES: usize = 8 << 20;
const SECRETS: [&str; 3] = ["AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"];

/// When the server last used up the patience, and how. Without this, every request that cleans up
/// after the failure would wait as long again.
static OUTAGE: Mutex<Option<(Instant, String)>> = Mutex::new(None);

pub(crate) type Opened = Result<(Arc<dyn ObjectStore>, Path), String>;

pub(crate) fn local(path: &std::path::Path) -> Opened {
    // Object paths cannot hold `..`, and only the part of a path that exists can be resolved.
    let absolute = std::path::absolute(path).map_err(|e| e.to_string())?;
    let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
    if !existing.is_dir() {
        return Err(format!("{} is a file, not a folder", existing.display()));
    }
    let rest = absolute.strip_prefix(existing).map_err(|e| e.to_string())?;
    let resolved = existing.canonicalize().map_err(|e| e.to_string())?.join(rest);
    let root = Path::from_absolute_path(resolved).map_err(|e| e.to_string())?;
    Ok((Arc::new(LocalFileSystem::new().with_fsync(true)), root))
}

pub(crate) fn s3(location: &str) -> Opened {
    let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
    if bucket.is_empty() {
        return Err("an S3 URL needs a bucket: s3://bucket/folder".to_owned());
    }
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(3), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 200, retry_timeout: PATIENCE };
    let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    let objects = builder.build().map_err(|error| explained(&error))?;
    Ok((Arc::new(objects), Path::parse(prefix).map_err(|e| e.to_string())?))
}

/// Makes a request. The client itself repeats one that reaches no server, but not one whose answer
/// breaks off.
pub(crate) async fn patiently<T, F: Future<Output = object_store::Result<T>>>(
    is_remote: bool,
    request: impl Fn() -> F,
) -> object_store::Result<T> {
    let outage = || OUTAGE.lock().unwrap_or_else(PoisonError::into_inner);
    let failed = |cause: String| object_store::Error::Generic { store: "S3", source: cause.into() };
    let (start, mut attempts) = (Instant::now(), 0);
    loop {
        let known = outage().clone().filter(|(time, _)| is_remote && time.elapsed() < PATIENCE);
        known.map_or(Ok(()), |(_, cause)| Err(failed(cause)))?;
        attempts += 1;
        match request().await {
            Err(error @ object_store::Error::Generic { .. }) if is_remote => {
                if start.elapsed() > PATIENCE {
                    let (seconds, cause) = (start.elapsed().as_secs(), explained(&error));
                    let cause = format!("the server has been failing for {seconds} s: {cause}");
                    *outage() = Some((Instant::now(), cause));
                } else if attempts == 3 {
                    return Err(error);
                }
            }
            result => return result,
        }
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

/// A failure in a user's words. A server's answer can quote the credentials, so they are taken out.
pub(crate) fn explained(error: &object_store::Error) -> String {
    let mut text = error.to_string();
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    text = match code.map(|(code, _)| code) {
        Some("NoSuchBucket") => "the bucket does not exist (NoSuchBucket)".to_owned(),
        Some(code @ ("SignatureDoesNotMatch" | "InvalidAccessKeyId" | "AccessDenied")) => format!(
            "the server denies access ({code}); check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ),
        _ if text.contains(&root) => text,
        _ => format!("{text}: {root}"),
    };
    let text = text
        .rsplit_once(" error: the server has been")
        .map_or(text.clone(), |(_, rest)| format!("the server has been{rest}"));
    let secrets = SECRETS.iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    let secrets = secrets.filter(|(_, secret)| secret.len() > 3);
    secrets.fold(text, |text, (name, secret)| text.replace(&secret, &format!("${name}")))
}
