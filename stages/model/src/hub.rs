//! Finding the pretrained model's files: a folder, the Hugging Face cache, or a download into it.

use std::path::{Path, PathBuf};

use hf_hub::Cache;
use smart_core::Error;

use crate::download::{CONFIG, FILES, check, download, variable};
use crate::pretrained::Shape;

/// The layers of the published models of the GPT-2 family.
const LAYERS: [(&str, usize); 5] =
    [("distilgpt2", 6), ("gpt2", 12), ("gpt2-medium", 24), ("gpt2-large", 36), ("gpt2-xl", 48)];

/// The folder with the model's files. `name` is one, or a name on the hub, which is downloaded
/// unless the cache has all of it.
pub fn fetch(name: &str) -> Result<PathBuf, Error> {
    let cache = cache();
    if let Some(folder) = cached(name)? {
        return Ok(folder);
    }
    download(name, &cache).map_err(|error| {
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Error::machine(format!(
            "{name} is not in the Hugging Face cache ({}), and the download failed: {cause}. Run \
             `smart fetch` on a node with a network and the same HF_HOME, set model.llm to a folder \
             with the model, or do without it: --set model.backbone=attention puts a small layer in \
             its place, and --set model.kind=auto --set model.start=ridge fits a ridge and trees",
            cache.path().display()
        ))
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
            .map_or(Ok(Some(name.into())), |path| Err(Error::bad_input(cause).at(path.display())));
    }
    Ok(complete_in(&cache(), name))
}

/// Refuses more layers than the pretrained model has, as far as that is known without a download.
pub fn check_layers(name: &str, layers: usize) -> Result<(), Error> {
    let short_name = name.strip_prefix("openai-community/").or(name.strip_prefix("distilbert/"));
    let published = LAYERS.iter().find(|(known, _)| *known == short_name.unwrap_or(name));
    let most = match published.filter(|_| !Path::new(name).exists()) {
        Some(&(_, layers)) => Some(layers),
        None => {
            let in_cache = cache().model(name.to_owned()).get(CONFIG);
            let path = in_cache.unwrap_or_else(|| Path::new(name).join(CONFIG));
            Shape::read(&path).ok().map(|shape| shape.n_layer)
        }
    };
    match most {
        Some(most) if layers > most => {
            Err(Error::unfit(format!("model.llm_layers is {layers}, but {name} has {most}")))
        }
        _ => Ok(()),
    }
}

fn complete_in(cache: &Cache, name: &str) -> Option<PathBuf> {
    let repository = cache.model(name.to_owned());
    let whole = |file: &&str| repository.get(file).filter(|path| check(file, path).is_ok());
    let paths: Vec<PathBuf> = FILES.iter().map(whole).collect::<Option<_>>()?;
    Some(paths[0].parent()?.to_owned())
}

/// Where Hugging Face's Python client has it.
fn cache() -> Cache {
    if let Some(folder) = variable("HF_HUB_CACHE") {
        return Cache::new(folder.into());
    }
    if let Some(home) = variable("HF_HOME") {
        return Cache::new(Path::new(&home).join("hub"));
    }
    let caches = match variable("XDG_CACHE_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir().unwrap_or_default().join(".cache"),
    };
    Cache::new(caches.join("huggingface/hub"))
}
