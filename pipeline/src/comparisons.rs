//! Several models at once: on the same runs, or each on the one run that it did not train on.

use smart_core::Error;
use smart_dataset::Store;
use smart_train::{Model, Selection};

use crate::jobs::{Task, part};
use crate::pipeline::Pipeline;
use crate::tables::Tabled;
use crate::tables::names::shared_folder;
use crate::{choice, layout};

impl Pipeline<'_> {
    /// Scores each model into a folder of its own within `out`, and compares them there.
    pub fn evaluate_all(
        &self,
        models: &[String],
        dataset: &str,
        selection: &Selection,
        out: &str,
    ) -> Result<Tabled, Error> {
        let out = Store::open(out)?;
        self.check_table(&out)?;
        let mut stores: Vec<Store> = Vec::new();
        for model in models {
            // A slip in the last name should not wait for the others' scores.
            let store = Store::open(model)?;
            Model::open(&store)?;
            if stores.iter().all(|known| known.to_string() != store.to_string()) {
                stores.push(store);
            }
        }

        let names: Vec<String> = stores.iter().map(Store::to_string).collect();
        let shared = shared_folder(&Vec::from_iter(names.iter().map(String::as_str)));
        let mut folders = Vec::new();
        for (model, name) in stores.iter().zip(&names) {
            let folder = out.within(&layout::escaped(name[shared..].trim_end_matches('/'), b""))?;
            log::info!("scoring {model}");
            folders.push(self.score(model, dataset, selection, folder)?.scores.out);
        }
        self.tabulate(&folders, &out)
    }

    /// For each run, trains a model on the others and scores it on that one. Finished ones are kept.
    pub fn cross_validate(
        &self,
        dataset: &str,
        selection: &Selection,
        out: &str,
    ) -> Result<Tabled, Error> {
        let dataset = self.open_dataset(dataset)?;
        let out = Store::open(out)?;
        self.check_table(&out)?;
        let settings = self.config.settings();
        if !settings.split.test_runs.is_empty() {
            let cause =
                "cross-validate holds out each run in turn, so split.test_runs must be empty";
            return Err(Error::bad_input(cause));
        }
        let selection = choice::selection(&dataset, selection)?;
        let runs = smart_train::testable_runs(&dataset, &selection, &settings)?;
        if runs.len() < 2 {
            let found = runs.first().map_or("none that is long enough", String::as_str);
            let cause = format!("cross-validate needs two runs with the job, and has {found}");
            return Err(Error::bad_input(cause).at(&dataset.store));
        }

        let context = self.prepare()?;
        let selection = Selection { runs, ..selection };
        let mut folders = Vec::new();
        for (index, run) in selection.runs.iter().enumerate() {
            let share = part(&(0.0..1.0), index, selection.runs.len());
            let held_out = format!("split.test_runs={}", toml::Value::from(vec![run.as_str()]));
            let config = self.config.with(&[held_out])?;
            let folder = out.within(&layout::escaped(run, b""))?;
            let task = Task {
                name: run.clone(),
                dataset: &dataset,
                selection: selection.clone(),
                folder,
                share,
            };
            folders.push(Pipeline { config: &config, ..*self }.train_once(&task, context)?.out);
        }
        self.tabulate(&folders, &out)
    }
}
