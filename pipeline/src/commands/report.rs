//! `smart report`, and the reports that other commands end with.

use serde_json::json;
use smart_dataset::Store;
use smart_report::{Leaderboard, Scored};
use smart_train::Latest;

use super::nightly;
use crate::Error;
use crate::render::Output;
use crate::sweep::{self, LEADERBOARD};

const PAGE: &str = "report.html";

/// Rebuilds every report that belongs in a folder.
pub(super) fn report(url: &str) -> Result<Output, Error> {
    let (store, mut pages) = (Store::open(url)?, Vec::new());
    let own = Latest::follow(&store)?;
    if found(own.get("metrics.json"))?.is_some() {
        pages.push(of_models(&store, &[own])?);
    }
    let nightly = store.within(nightly::FOLDER)?;
    let layouts = [
        (&store, "models/", "/metrics.json"),
        (&store, "", "/latest.json"),
        (&nightly, "", "/latest.json"),
    ];
    for (home, start, end) in layouts {
        let objects = home.list(start.trim_end_matches('/'))?;
        let names = objects.iter().filter_map(|object| object.name.strip_suffix(end));
        let names = names.filter(|name| !name[start.len()..].contains('/'));
        let folders =
            names.map(|name| Latest::follow(&home.within(name)?)).collect::<Result<Vec<_>, _>>()?;
        if !folders.is_empty() {
            pages.push(of_models(home, &folders)?);
        }
    }
    // A trial's folder holds its jobs directly.
    if pages.is_empty() {
        let objects = store.list("")?;
        let names = objects.iter().filter_map(|object| object.name.strip_suffix("/metrics.json"));
        let folders = names.filter(|name| !name.contains('/')).map(|name| store.within(name));
        let folders = folders.collect::<Result<Vec<_>, _>>()?;
        pages.extend((!folders.is_empty()).then(|| of_models(&store, &folders)).transpose()?);
    }
    for home in [store.clone(), store.within(sweep::FOLDER)?] {
        if let Some(board) = found(home.get_versioned(LEADERBOARD, Leaderboard::FORMAT_VERSION))? {
            pages.push(of_sweep(&home, &board)?);
        }
    }
    if pages.is_empty() {
        return Err(Error::Usage(format!(
            "{store}: no results here; name the `out` of a run, a sweep or a nightly job, or a model's folder"
        )));
    }
    let text = Vec::from_iter(pages.iter().map(|page| format!("open {page}"))).join("\n");
    Ok(Output::new(&json!({ "report": pages[0], "reports": pages }), text))
}

/// Writes the report on these folders of results into `home`, and returns where it is.
pub(super) fn of_models(home: &Store, folders: &[Store]) -> Result<String, Error> {
    let open = |folder: &Store| {
        // A trial's job lies four levels below the folder that has its dataset.
        let url = folder.to_string();
        let above =
            url.rmatch_indices('/').take(4).map(|(slash, _)| format!("{}/dataset", &url[..slash]));
        let nearby = above.filter(|url| !url.ends_with("//dataset") && url != "s3:/dataset");
        Scored::open(folder, &Vec::from_iter(nearby.filter_map(|url| Store::open(&url).ok())))
    };
    let models = folders.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    home.put(PAGE, smart_report::models_page(&models))?;
    Ok(home.url_of(PAGE))
}

pub(super) fn of_sweep(home: &Store, board: &Leaderboard) -> Result<String, Error> {
    home.put(PAGE, smart_report::sweep_page(board))?;
    Ok(home.url_of(PAGE))
}

fn found<T>(result: Result<T, smart_dataset::Error>) -> Result<Option<T>, Error> {
    match result {
        Err(smart_dataset::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}
