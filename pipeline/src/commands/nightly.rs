//! `smart nightly`: a new model for new data, which replaces the latest if it is no worse.

use std::fs::{File, TryLockError};

use serde::{Deserialize, Serialize};
use serde_json::json;
use smart_dataset::tables::predictions;
use smart_dataset::{Dataset, Store, optional};
use smart_train::{Context, Latest, Model, Selection};

use super::report;

use crate::config::Config;
use crate::layout::NIGHTLY;
use crate::project::Project;
use crate::render::Output;
use crate::{Error, Processes, steps};

const HISTORY: &str = "history.json";
const FORMAT_VERSION: u32 = 1;

/// `history.json`: every model of one job, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct History {
    format_version: u32,
    models: Vec<Night>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Night {
    /// Its folder.
    model: String,
    dataset_version: u64,
    /// Whether it became the latest.
    promoted: bool,
    /// Its MAPE and the latest one's, on the iterations that neither was fitted to.
    mapes: Option<[f64; 2]>,
    /// The decision, in words.
    reason: String,
}

pub(super) fn nightly(config: &Config, processes: &Processes) -> Result<Output, Error> {
    let _lock = processes.is_first().then(|| lock(config)).transpose()?;
    let mut project = Project::update(config, processes)?;
    let (mut models, mut folders, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    project.for_each_job(NIGHTLY, |job, home, context| {
        let night = renew(&home, job, config, context, processes)?;
        let latest = Latest::follow(&home)?;
        let reason = night.as_ref().map_or("the data has not changed", |night| &night.reason);
        texts.push(format!("{home}: {reason}\nit stands for {latest}"));
        models.push(
            json!({ "out": home.to_string(), "latest": latest.to_string(), "trained": night }),
        );
        folders.push(latest);
        Ok(())
    })?;
    let wanted = processes.is_first() && !folders.is_empty();
    let page =
        wanted.then(|| report::of_models(&project.out.within(NIGHTLY)?, &folders)).transpose()?;
    Ok(project.output(models, page, texts))
}

/// Trains and judges one job's next model; none if its last one saw the same data and settings.
fn renew(
    home: &Store,
    job @ (dataset, selection): (&Dataset, &Selection),
    config: &Config,
    context: Context<'_>,
    processes: &Processes,
) -> Result<Option<Night>, Error> {
    let settings = config.settings();
    let mut history: History =
        optional(home.get_versioned(HISTORY, FORMAT_VERSION))?.unwrap_or_default();
    let latest = Latest::find(home)?;
    if let Some(last) = history.models.last().filter(|_| latest.is_some())
        && smart_train::finished(dataset, selection, &settings, &home.within(&last.model)?)?
            .is_some()
    {
        return Ok(None);
    }
    let model = format!("{:05}", history.models.len() + 1);
    // What is in this folder was never judged, and is of an attempt that broke off.
    steps::train_once(
        job,
        &settings,
        &home.within(&model)?,
        Context { overwrite: true, ..context },
    )?;
    processes.wait();

    // A model that one process cannot open must end them all, and not only skip the job there.
    let open = |name: &str| {
        Model::open(&home.within(name)?).map_err(|error| Error::Failed(error.to_string()))
    };
    let models =
        latest.map(|latest| Ok::<_, Error>([open(&model)?, open(&latest.model)?])).transpose()?;
    let comparison = models.map(|models| compare(models, job, config, context));
    let (promoted, mapes, reason) = match comparison {
        None => (true, None, "the first model".to_owned()),
        Some(Ok(mapes @ [new, old])) if new <= old => (
            true,
            Some(mapes),
            format!("the new model is no worse, with {new:.3} % against {old:.3} %"),
        ),
        Some(Ok(mapes @ [new, old])) if new > old => (
            false,
            Some(mapes),
            format!("the new model is worse, with {new:.3} % against {old:.3} %"),
        ),
        Some(Ok(_)) => (
            false,
            None,
            "no iteration is new to both models, so they cannot be compared".to_owned(),
        ),
        Some(Err(smart_train::Error::Request(cause))) => {
            let advice = format!("remove {} to start anew", home.url_of(Latest::FILE));
            (false, None, format!("the latest model cannot be compared ({cause}); {advice}"))
        }
        Some(Err(error)) => return Err(error.into()),
    };
    let night = Night { model, dataset_version: dataset.manifest.version, promoted, mapes, reason };
    if processes.is_first() {
        if promoted {
            Latest::point(home, &night.model)?;
        }
        history.models.push(night.clone());
        home.put_json(HISTORY, &History { format_version: FORMAT_VERSION, ..history })?;
    }
    processes.wait();
    Ok(Some(night))
}

/// The models' errors one iteration ahead, as they are stored, on the test iterations that are test
/// iterations to both. NaN if there are none. Only the first process gets numbers.
fn compare(
    models: [Model; 2],
    (dataset, selection): (&Dataset, &Selection),
    config: &Config,
    context: Context<'_>,
) -> Result<[f64; 2], smart_train::Error> {
    let is_unseen = |row: &predictions::Row<'_>| {
        let mut firsts =
            models.iter().filter_map(|own| own.card.provenance.first_test.get(row.run));
        row.horizon == 1 && row.split == "test" && firsts.all(|&first| row.iteration >= first)
    };
    // Runs that are too short to train on are too short to judge by.
    let selection =
        &Selection { runs: models[0].card.provenance.runs.clone(), ..selection.clone() };
    let mape = |model: &Model| {
        let mut settings = model.card.settings.clone();
        let own = config.settings();
        if settings.model.llm.starts_with('/') && own.model.llm.starts_with('/') {
            // The folder of GPT-2 may have moved.
            settings.model.llm = own.model.llm;
        }
        (settings.online.every, settings.train.device, settings.train.memory_mb) =
            (0, own.train.device, own.train.memory_mb);
        let (scores, mut sum, mut count) = (Store::in_memory(), 0.0, 0.0);
        smart_train::evaluate(model, dataset, selection, &settings, &scores, context)?;
        if context.processes.index() == 0 {
            predictions::read(&scores, smart_train::PREDICTIONS, |row| {
                if is_unseen(&row) {
                    (sum, count) =
                        (sum + (row.predicted_ns / row.actual_ns - 1.0).abs(), count + 1.0);
                }
            })?;
        }
        Ok::<_, smart_train::Error>(100.0 * sum / count)
    };
    Ok([mape(&models[0])?, mape(&models[1])?])
}

/// Keeps a second call away from a local `out`. The lock ends with the process, however that ends.
fn lock(config: &Config) -> Result<Option<File>, Error> {
    let store = config.within_out(NIGHTLY).map(|url| Store::open(&url)).transpose()?;
    let Some(folder) = store.and_then(|store| store.local_path()) else { return Ok(None) };
    let folder = folder.display().to_string();
    let path = format!("{folder}/.lock");
    let file = std::fs::create_dir_all(&folder).and_then(|()| File::create(&path));
    let file = file.map_err(|cause| Error::Write { path, cause })?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::Failed(format!("{folder}: another `smart nightly` is at work here")))
        }
        // Some cluster file systems have no locks.
        _ => Ok(Some(file)),
    }
}
