//! `smart report`, and the reports that other commands end with.

use serde_json::json;
use smart_dataset::{Store, optional};
use smart_report::{Leaderboard, Results};
use smart_train::{Latest, METRICS};

use crate::Error;
use crate::layout::{DATASET, LEADERBOARD, MODELS, NIGHTLY, REPORT, SWEEP};
use crate::render::Output;

/// Rebuilds every report that belongs in a folder.
pub(super) fn report(url: &str) -> Result<Output, Error> {
    let (store, mut pages) = (Store::open(url)?, Vec::new());
    let (own, nightly) = (results(&store)?, store.within(NIGHTLY)?);
    let mut folders =
        if own.is_some() { Vec::from_iter(own) } else { within(&store.within(MODELS)?)? };
    // A trial's folder, and `nightly` itself, hold their jobs directly.
    if folders.is_empty() {
        folders = within(&store)?;
    }
    for (home, folders) in [(&store, folders), (&nightly, within(&nightly)?)] {
        pages.extend((!folders.is_empty()).then(|| of_models(home, &folders)).transpose()?);
    }
    for home in [store.clone(), store.within(SWEEP)?] {
        if let Some(board) = optional(home.get_versioned(LEADERBOARD, Leaderboard::FORMAT_VERSION))?
        {
            pages.push(of_sweep(&home, &board)?);
        }
    }
    if pages.is_empty() {
        return Err(Error::Usage(format!(
            "{store}: no results here; name the `out` of a run, a sweep or a nightly job, or a \
             model's folder"
        )));
    }
    let text = Vec::from_iter(pages.iter().map(|page| format!("open {page}"))).join("\n");
    Ok(Output::new(&json!({ "report": pages[0], "reports": pages }), text))
}

/// The folder of results that a folder is, or stands for.
fn results(folder: &Store) -> Result<Option<Store>, Error> {
    let own = Latest::follow(folder)?;
    Ok(optional(own.get(METRICS))?.map(|_| own))
}

/// The folders of results directly within one.
fn within(parent: &Store) -> Result<Vec<Store>, Error> {
    parent.folders()?.iter().filter_map(|folder| results(folder).transpose()).collect()
}

/// Writes the report on these folders of results into `home`, and returns where it is.
pub(super) fn of_models(home: &Store, folders: &[Store]) -> Result<String, Error> {
    let open = |folder: &Store| {
        // A trial's job lies four levels below the folder that has its dataset.
        let url = folder.to_string();
        let above = url
            .rmatch_indices('/')
            .take(4)
            .map(|(slash, _)| format!("{}/{DATASET}", &url[..slash]));
        let nearby = above.filter(|url| !url.ends_with("//dataset") && url != "s3:/dataset");
        Results::open(folder, &Vec::from_iter(nearby.filter_map(|url| Store::open(&url).ok())))
    };
    let models = folders.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    home.put(REPORT, smart_report::models_page(&models))?;
    Ok(home.url_of(REPORT))
}

pub(super) fn of_sweep(home: &Store, board: &Leaderboard) -> Result<String, Error> {
    home.put(REPORT, smart_report::sweep_page(board))?;
    Ok(home.url_of(REPORT))
}
