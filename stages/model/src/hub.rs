//! Finding the pretrained model's files: a folder, the Hugging Face cache, or a download into it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hf_hub::Cache;

use crate::Error;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TENSORS: &str = "model.safetensors";
const FILES: [&str; 3] = [CONFIG, TOKENIZER, TENSORS];

/// The folder with the model's files. `name` is one, or a name on the hub, which is downloaded
/// unless the cache has it.
pub fn fetch(name: &str) -> Result<PathBuf, Error> {
    let cache = cache();
    cached(name)?.map_or_else(|| download(name, &cache), Ok).map_err(|error| {
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Error::Download { name: name.to_owned(), cache: cache.path().display().to_string(), cause }
    })
}

/// As [`fetch`], but none in place of a download.
pub fn cached(name: &str) -> Result<Option<PathBuf>, Error> {
    let is_word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if Path::new(name).exists() || name.split('/').count() > 2 || !name.split('/').all(is_word) {
        let cause = format!("not found; model.llm must name a folder with {}", FILES.join(", "));
        let missing = FILES.iter().map(|file| Path::new(name).join(file)).find(|p| !p.is_file());
        return missing
            .map_or(Ok(Some(name.into())), |path| Err(Error::file(path.display(), cause)));
    }
    let repository = cache().model(name.to_owned());
    let paths: Option<Vec<PathBuf>> = FILES.iter().map(|file| repository.get(file)).collect();
    Ok(paths.and_then(|paths| Some(paths[0].parent()?.to_owned())))
}

fn cache() -> Cache {
    variable("HF_HUB_CACHE").map_or_else(Cache::from_env, |path| Cache::new(path.into()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Lays the files out as Hugging Face's own clients do, so that they share the cache.
fn download(name: &str, cache: &Cache) -> Result<PathBuf, Box<dyn std::error::Error>> {
    let is_on = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if variable("HF_HUB_OFFLINE").is_some_and(is_on) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
    smart_dataset::choose_tls_provider();
    let client = reqwest::blocking::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(300))
        .build()?;
    let get = |file: &str| {
        let url = format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/'));
        client.get(url).send()?.error_for_status()
    };
    let first = get(CONFIG)?;
    let commit = first.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
    let commit = commit.filter(|id| id.chars().all(|c| c.is_ascii_hexdigit())).unwrap_or("main");
    let repository = cache.model(name.to_owned());
    let folder = repository.pointer_path(commit);
    std::fs::create_dir_all(&folder)?;
    for file in FILES.into_iter().filter(|file| !folder.join(file).is_file()) {
        log::info!("downloading {name}/{file}");
        let mut partial = tempfile::NamedTempFile::new_in(&folder)?;
        get(file)?.copy_to(&mut partial)?;
        // A cache may be shared, and temporary files are private.
        partial.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
        partial.persist(folder.join(file))?;
    }
    repository.create_ref(commit)?;
    Ok(folder)
}
