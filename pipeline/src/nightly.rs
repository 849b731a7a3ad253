//! The nightly job: a new model for new data, which replaces the latest if it is no worse.

use std::fs::{File, TryLockError};

use serde::{Deserialize, Serialize};
use smart_core::statistics::{mean, relative_error};
use smart_core::{Error, ErrorKind};
use smart_dataset::tables::predictions::{self, ScoredForecast};
use smart_dataset::{Store, optional};
use smart_train::{Context, Latest, Model, Scorable, Selection};

use crate::jobs::{Results, Task};
use crate::layout::{DATASET, NIGHTLY};
use crate::pipeline::Pipeline;

const FORMAT_VERSION: u32 = 1;

/// `history.json`: every model of one job, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Nights {
    format_version: u32,
    models: Vec<Night>,
}

/// One night's model.
#[derive(Clone, Serialize, Deserialize)]
pub struct Night {
    /// Its folder.
    pub model: String,
    /// The version that it was trained on.
    pub dataset_version: u64,
    /// Whether it became the latest.
    pub promoted: bool,
    /// Its MAPE and the latest one's, on the iterations that neither was fitted to.
    pub mapes: Option<[f64; 2]>,
    /// The decision, in words.
    pub reason: String,
    /// Whether the latest model stayed only because it cannot be scored on these runs.
    #[serde(default)]
    pub blocked: bool,
}

impl Night {
    /// A series that can never move on must not look healthy.
    fn check(&self, home: &Store) -> Result<(), Error> {
        if self.blocked { Err(Error::new(ErrorKind::Unfit, &self.reason).at(home)) } else { Ok(()) }
    }
}

/// What a night did for one job.
pub struct Renewed {
    /// The folder of all the job's models.
    pub home: Store,
    /// The one that it now stands for.
    pub latest: Store,
    /// None if the last model saw the same data and settings.
    pub night: Option<Night>,
}

impl Pipeline<'_> {
    /// Updates the dataset, retrains if it changed, and keeps the better model as the latest.
    pub fn nightly(&self) -> Result<Results<Renewed>, Error> {
        let project = self.project()?;
        let nightly = project.out.within(NIGHTLY)?;
        self.check_report(&nightly)?;
        let _lock = self.processes.is_first().then(|| lock(&nightly)).transpose()?;
        let context = self.prepare()?;

        let store = project.out.within(DATASET)?;
        let update = self.update_dataset(&store, project.runs, false)?;
        let dataset = self.find_dataset(&store)?;
        let jobs = self.for_each_job(dataset.as_ref(), &update, &nightly, |task| {
            let night = self.renew(task, context)?;
            Ok(Renewed { home: task.folder.clone(), latest: Latest::follow(&task.folder)?, night })
        })?;

        let report = self.report(&nightly, jobs.done.iter().map(|job| &job.latest))?;
        Ok(Results { update, jobs, report })
    }

    /// Trains and judges one job's next model; none if its last one is up to date.
    fn renew(&self, task: &Task<'_>, context: Context<'_>) -> Result<Option<Night>, Error> {
        let Task { dataset, selection, folder: home, .. } = task;
        let settings = self.config.settings();
        let history = optional(home.get_versioned(Latest::HISTORY, FORMAT_VERSION));
        let history = self.past_damage(home, history, "it starts anew")?;
        let has_history = history.is_some();
        let mut nights: Nights = history.unwrap_or_default();
        self.repair_pointer(home, &nights)?;
        let latest = self.past_damage(home, intact_latest(home), "a new model takes its place")?;
        if let Some(last) = nights.models.last().filter(|_| latest.is_some())
            && smart_train::finished(dataset, selection, &settings, &home.within(&last.model)?)?
                .is_some()
        {
            if self.processes.is_first() {
                home.within(&last.model)?.finish_commit()?;
            }
            return last.check(home).map(|()| None);
        }

        let taken = nights.models.last().map(|night| &night.model).into_iter();
        let taken = taken.chain(latest.as_ref().map(|latest| &latest.model));
        let mut last = taken.filter_map(|name| name.parse::<usize>().ok()).max().unwrap_or(0);
        // Without its history, the series still must not write over its models.
        if !has_history && last > 0 {
            while home.within(&format!("{:05}", last + 1))?.has("model.json")? {
                last += 1;
            }
        }
        let number = self.processes.decide(|| last + 1);
        let model = format!("{number:05}");
        let folder = home.within(&model)?;
        let tonight = Task {
            name: task.name.clone(),
            dataset,
            selection: selection.clone(),
            folder,
            share: task.share.clone(),
        };
        // What is in this folder was never judged, and is of an attempt that broke off.
        self.train_once(&tonight, Context { overwrite: true, ..context })?;
        self.processes.wait();

        let mut night = Night {
            model,
            dataset_version: dataset.manifest.version,
            promoted: true,
            mapes: None,
            reason: if nights.models.is_empty() {
                "the first model"
            } else {
                "no earlier model is in use"
            }
            .to_owned(),
            blocked: false,
        };
        if let Some(latest) = latest {
            self.judge(&mut night, &latest, task, context)?;
        }
        if self.processes.is_first() {
            if night.promoted {
                Latest::point(home, &night.model)?;
            }
            nights.models.push(night.clone());
            home.put_sealed(Latest::HISTORY, &Nights { format_version: FORMAT_VERSION, ..nights })?;
        }
        self.processes.wait();
        night.check(home).map(|()| Some(night))
    }

    /// Points a damaged pointer to the last model that was promoted. Removing it is how a user
    /// starts anew, so a missing one stays so.
    fn repair_pointer(&self, home: &Store, nights: &Nights) -> Result<(), Error> {
        let is_damaged = || {
            Latest::find(home).is_err_and(|error| error.is_bad_input())
                && !is_of_later_release(home)
        };
        if let Some(night) = nights.models.iter().rfind(|night| night.promoted)
            && self.processes.is_first()
            && is_damaged()
        {
            log::warn!("{} was damaged; restored", home.url_of(Latest::FILE));
            Latest::point(home, &night.model)?;
        }
        self.processes.wait();
        Ok(())
    }

    /// Passes over a damaged file, since nobody is there at night to repair it.
    fn past_damage<T>(
        &self,
        home: &Store,
        read: Result<Option<T>, Error>,
        instead: &str,
    ) -> Result<Option<T>, Error> {
        let may_go = || self.config.overwrite || !is_of_later_release(home);
        match read {
            Err(error) if error.is_bad_input() && may_go() => {
                let damaged = error.place.unwrap_or(error.cause);
                log::warn!("{damaged} is missing or damaged; {instead}");
                Ok(None)
            }
            other => other,
        }
    }

    /// Decides whether a night's model replaces the latest.
    fn judge(
        &self,
        night: &mut Night,
        latest: &Latest,
        task: &Task<'_>,
        context: Context<'_>,
    ) -> Result<(), Error> {
        let home = &task.folder;
        // A model that one process cannot open must end them all, and not only skip the job there.
        let fatal = |error: Error| error.with_kind(ErrorKind::Machine);
        let open = |name: &str| Model::open(&home.within(name)?).map_err(fatal);
        let models = [open(&night.model)?, open(&latest.model)?];

        night.promoted = false;
        night.reason = match self.errors(&models, task, context) {
            Ok([new, old]) if new.is_nan() || old.is_nan() => {
                "no iteration is new to both models, so they cannot be compared".to_owned()
            }
            Ok([new, old]) => {
                night.promoted = new <= old;
                night.mapes = Some([new, old]);
                let verdict = if night.promoted { "no worse" } else { "worse" };
                format!("the new model is {verdict}, with {new:.3} % against {old:.3} %")
            }
            Err(cause) if matches!(cause.kind, ErrorKind::Unfit | ErrorKind::TooShort) => {
                night.blocked = true;
                let advice = format!("remove {} to start anew", home.url_of(Latest::FILE));
                format!("the latest model cannot be compared ({cause}); {advice}")
            }
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// The models' errors one iteration ahead, as they are stored, on the iterations that are test
    /// iterations to both. NaN if there are none. Only the first process gets numbers.
    fn errors(
        &self,
        models: &[Model; 2],
        task: &Task<'_>,
        context: Context<'_>,
    ) -> Result<[f64; 2], smart_core::Error> {
        let is_unseen = |forecast: &ScoredForecast<'_>| {
            let first_tests = models.iter().map(|model| &model.card.provenance.first_test);
            let mut firsts = first_tests.filter_map(|by_run| by_run.get(forecast.run));
            let is_late = firsts.all(|&first| forecast.iteration >= first);
            forecast.horizon == 1 && forecast.split == "test" && is_late
        };
        // Runs that are too short to train on are too short to judge by.
        let runs = models[0].card.provenance.runs.clone();
        let selection = Selection { runs, ..task.selection.clone() };
        let Scorable { selection, skipped } =
            smart_train::scorable(&models[1], task.dataset, &selection)?;
        skipped.iter().for_each(|cause| log::warn!("not compared: {cause}"));
        let tonight = self.config.settings();

        let mut mapes = [f64::NAN; 2];
        for (model, mape) in models.iter().zip(&mut mapes) {
            let mut settings = model.card.settings.clone();
            settings.online.every = 0;
            settings.train.device = tonight.train.device;
            settings.train.memory_mb = tonight.train.memory_mb;
            if settings.model.llm.starts_with('/') && tonight.model.llm.starts_with('/') {
                // The folder of GPT-2 may have moved.
                settings.model.llm.clone_from(&tonight.model.llm);
            }

            let scores = Store::in_memory();
            smart_train::evaluate(model, task.dataset, &selection, &settings, &scores, context)?;
            if self.processes.is_first() {
                let mut errors = Vec::new();
                predictions::read(&scores, smart_train::PREDICTIONS, |forecast| {
                    let error = relative_error(forecast.predicted_ns, forecast.actual_ns);
                    errors.extend(is_unseen(&forecast).then_some(error));
                })?;
                *mape = 100.0 * mean(errors.into_iter());
            }
        }
        Ok(mapes)
    }
}

/// The pointer, once its model has been read.
fn intact_latest(home: &Store) -> Result<Option<Latest>, Error> {
    let latest = Latest::find(home)?;
    if latest.is_some() {
        Model::open(home)?;
    }
    Ok(latest)
}

/// Whether a later release has written a job's folder. Its files are not damaged, and must stay.
fn is_of_later_release(home: &Store) -> bool {
    let model = Latest::follow(home).unwrap_or_else(|_| home.clone());
    [Latest::HISTORY, Latest::FILE].iter().any(|name| home.is_newer(name, FORMAT_VERSION))
        || model.is_newer("model.json", smart_train::FORMAT_VERSION)
}

/// Keeps a second call away from a local folder. The lock ends with the process, however that ends.
fn lock(store: &Store) -> Result<Option<File>, Error> {
    let Some(folder) = store.local_path() else { return Ok(None) };
    let path = folder.join(".lock");
    let file = std::fs::create_dir_all(&folder)
        .and_then(|()| File::options().append(true).create(true).open(&path));
    let file = file.map_err(|cause| Error::wrap(ErrorKind::Machine, cause).at(path.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::machine("another `smart nightly` is at work here").at(folder.display()))
        }
        // Some cluster file systems have no locks.
        _ => Ok(Some(file)),
    }
}
