//! Reading everything that is stored in a folder, to find what is damaged.

use std::collections::BTreeSet;

use smart_core::Error;
use smart_dataset::{Store, Verified, verify_dataset};
use smart_train::Latest;

use crate::layout::{LEADERBOARD, LEADERBOARD_REMEDY};

/// The files by which a dataset is known, and a folder of results.
const OF_DATASET: [&str; 1] = ["manifest.json"];
const OF_RESULTS: [&str; 5] =
    ["checksums.json", "model.json", "metrics.json", "checkpoint.safetensors", Latest::FILE];
/// Other files that are read again, with how each is made anew.
const SEALED: [(&str, &str); 2] =
    [(Latest::HISTORY, "`smart nightly` starts it anew"), (LEADERBOARD, LEADERBOARD_REMEDY)];

/// Checks every dataset, model, checkpoint and result in a folder, at any depth.
pub fn verify(url: &str) -> Result<Verified, Error> {
    let root = Store::open(url)?;
    let mut datasets = BTreeSet::new();
    let mut results = BTreeSet::new();
    let mut verified = Verified::default();
    let objects = root.list("")?;
    let within =
        |folder: &str| if folder.is_empty() { Ok(root.clone()) } else { root.within(folder) };

    for object in &objects {
        let (folder, name) = split(&object.name);
        let is_record = name.strip_suffix(".json").is_some_and(|stem| stem.parse::<u64>().is_ok());
        match split(folder) {
            (home, "versions") if is_record => datasets.extend([home]),
            (home, "commits") if is_record => results.extend([home]),
            // A draft's files are read with its commit.
            (above, _) if split(above).1 == "commits" => {}
            _ if OF_DATASET.contains(&name) => datasets.extend([folder]),
            _ if OF_RESULTS.contains(&name) => results.extend([folder]),
            _ => {}
        }
        if let Some((_, remedy)) = SEALED.iter().find(|(sealed, _)| *sealed == name) {
            let store = within(folder)?.with_remedy(remedy);
            let content = store.get(name)?;
            let parsed = store.versioned::<serde::de::IgnoredAny>(name, &content, u32::MAX);
            verified.add(parsed.and_then(|_| store.check_seal(name, &content)))?;
            results.extend((name == Latest::HISTORY).then_some(folder));
        }
    }
    if datasets.is_empty() && results.is_empty() {
        return Err(Error::bad_input("there is no dataset, model or result here").at(root));
    }

    for folder in datasets {
        verified.merge(verify_dataset(&within(folder)?)?);
    }
    for folder in results {
        let mut found = smart_train::verify(&within(folder)?)?;
        let (home, name) = split(folder);
        let latest = Latest::find(&within(home)?).ok().flatten();
        if latest.is_some_and(|latest| !name.is_empty() && latest.model != name) {
            for damage in &mut found.damaged {
                damage.cause +=
                    ". This nightly model is not in use, so its folder may just be removed";
            }
        }
        verified.merge(found);
    }
    Ok(verified)
}

fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}
