//! Every kind of forecaster keeps the trait's promises.

use smart_dataset::{Dataset, Store};
use smart_forecast::kinds::Steady;
use smart_forecast::{Forecast, Forecaster, History, Iteration, Past, replay};
use smart_learner::{Backbone, Kind};
use smart_train::{Context, Model, Selection, Settings, history, train};

const TUNING_FROM: usize = 12;
const CUT: usize = 30;

type Maker = Box<dyn Fn() -> Box<dyn Forecaster>>;

fn dataset() -> Dataset {
    Dataset::open(&Store::open("../../tests/fixtures/format1/dataset").unwrap()).unwrap()
}

/// A small model of the fixture's job, which needs no GPT-2.
fn trained(dataset: &Dataset, kind: Kind) -> Model {
    let mut settings = Settings::default();
    settings.model.kind = kind;
    settings.model.backbone = Backbone::Attention;
    settings.model.t_in_llm = 4;
    settings.model.horizon = 2;
    settings.train.epochs = 1;
    settings.online.every = 4;
    let out = Store::in_memory();
    train(dataset, &Selection::default(), &settings, &out, Context::alone(1)).unwrap();
    Model::open(&out).unwrap()
}

fn tuning(model: &Model) -> Box<dyn Forecaster> {
    let mut forecaster = model.forecaster(&model.card.settings, Context::alone(1)).unwrap();
    forecaster.start_tuning(TUNING_FROM);
    forecaster
}

/// The fixture's marks, and a way to make afresh each kind that can do with marks.
fn fixture() -> (History, Vec<(&'static str, Maker)>) {
    use Kind::{Auto, Last, Llm, Lstm, Mean, Mlp, Ridge, Trees};
    let dataset = dataset();
    let mut makers: Vec<(_, Maker)> =
        vec![("steady", Box::new(|| Box::new(Steady { since: 3, horizon: 2 })))];
    for kind in [Last, Mean, Ridge, Trees, Auto, Mlp, Lstm, Llm] {
        let model = trained(&dataset, kind);
        makers.push((kind.name(), Box::new(move || tuning(&model))));
    }
    let run = &dataset.manifest.runs[0];
    (history(&dataset.store, run, &run.jobs[0]).unwrap(), makers)
}

/// The same job up to the cut, and another after it.
fn scrambled(job: Past<'_>) -> History {
    let mut history = History::new("scrambled");
    for (position, iteration) in job.iterations().iter().enumerate() {
        let other = || {
            Iteration::new(
                iteration.number(),
                vec![position as f64; job.ranks()],
                iteration.lags_ns(),
            )
            .unwrap()
        };
        history.push(if position < CUT { iteration.clone() } else { other() }).unwrap();
    }
    history
}

fn replayed(forecaster: &mut dyn Forecaster, job: Past<'_>) -> Vec<Forecast> {
    let quietly = |_| Ok::<_, smart_core::Error>(());
    replay(forecaster, job, TUNING_FROM..job.len(), quietly).unwrap().forecasts
}

fn assert_close(name: &str, found: &Forecast, expected: &Forecast) {
    let pairs = found.steps.concat().into_iter().zip(expected.steps.concat());
    assert!(
        pairs.into_iter().all(|(a, b)| (a / b - 1.0).abs() < 1e-6),
        "{name}: {found:?} {expected:?}"
    );
}

#[test]
fn the_same_past_gives_the_same_forecast_however_it_is_shown() {
    let (job, makers) = fixture();
    let job = job.past();
    for (name, make) in makers {
        let forecasts = replayed(&mut *make(), job);
        let expected = &forecasts[CUT - TUNING_FROM];

        let other = replayed(&mut *make(), scrambled(job).past());
        assert_eq!(other[..=CUT - TUNING_FROM], forecasts[..=CUT - TUNING_FROM], "{name}");
        assert_ne!(other.last(), forecasts.last(), "{name}");

        let mut at_once = make();
        at_once.observe(job.until(CUT)).unwrap();
        assert_close(name, &at_once.forecast(job.until(CUT)).unwrap(), expected);

        let mut one_by_one = make();
        let mut growing = History::new("growing");
        for iteration in &job.iterations()[..CUT] {
            growing.push(iteration.clone()).unwrap();
            one_by_one.observe(growing.past()).unwrap();
        }
        assert_close(name, &one_by_one.forecast(growing.past()).unwrap(), expected);

        let mut loaded = make();
        loaded.load(&one_by_one.save()).unwrap();
        assert_close(name, &loaded.forecast(growing.past()).unwrap(), expected);
    }
}

#[test]
fn a_network_of_ports_reads_them_and_forecasts_at_once_as_in_a_replay() {
    let dataset = dataset();
    let run = &dataset.manifest.runs[0];
    let marks = history(&dataset.store, run, &run.jobs[0]).unwrap();
    for kind in [Kind::Gnn, Kind::Dcrnn, Kind::Smart] {
        let model = trained(&dataset, kind);
        let job = &model.histories(&dataset, &Selection::default()).unwrap()[0];
        let after_cut = |job: &History| {
            let mut forecaster = tuning(&model);
            forecaster.observe(job.past().until(CUT)).unwrap();
            forecaster.forecast(job.past().until(CUT)).unwrap()
        };
        let forecasts = replayed(&mut *tuning(&model), job.past());
        assert_close(kind.name(), &after_cut(job), &forecasts[CUT - TUNING_FROM]);
        assert_ne!(after_cut(job), after_cut(&marks), "{}", kind.name());
    }
}

#[test]
fn a_replay_past_the_jobs_end_stops_there() {
    let dataset = dataset();
    let model = trained(&dataset, Kind::Ridge);
    let job = &model.histories(&dataset, &Selection::default()).unwrap()[0];
    let quietly = |_| Ok::<_, smart_core::Error>(());
    let replay = replay(&mut *tuning(&model), job.past(), CUT..1000, quietly).unwrap();
    assert_eq!(replay.forecasts.len(), job.past().len() + 1 - CUT);
}
