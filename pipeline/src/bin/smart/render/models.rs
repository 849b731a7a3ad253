//! Trained models, their scores and their forecasts.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use smart::jobs::Results;
use smart::models::{Evaluated, Predicted, Trained};
use smart::nightly::Renewed;
use smart_learner::{Branch, Kind};
use smart_train::Prediction;

use super::{Output, table};

/// Ranks that a prediction lists one by one.
const LISTED_RANKS: usize = 64;

pub(crate) fn run(results: Results<Trained>) -> Output {
    let json = |model: &Trained| json!({ "out": model.out.to_string(), "metrics": model.metrics });
    each_job(&results, json, scores_text)
}

pub(crate) fn nightly(results: Results<Renewed>) -> Output {
    let json = |Renewed { home, latest, night }: &Renewed| json!({ "out": home.to_string(), "latest": latest.to_string(), "trained": night });
    let text = |Renewed { home, latest, night }: &Renewed| {
        let reason = night.as_ref().map_or("the data has not changed", |night| &night.reason);
        format!("{home}: {reason}\nits latest model is {latest}")
    };
    each_job(&results, json, text)
}

fn each_job<T>(results: &Results<T>, json: fn(&T) -> Value, text: fn(&T) -> String) -> Output {
    let done = &results.jobs.done;
    let mut texts: Vec<String> = done.iter().map(text).collect();
    texts.extend(done.is_empty().then(|| "no model was trained".to_owned()));
    texts.extend(results.report.iter().map(|page| format!("open {page}")));
    let result = json!({
        "dataset": results.update,
        "models": Vec::from_iter(done.iter().map(json)),
        "skipped": results.jobs.skipped,
        "report": results.report,
    });
    Output::new(&result, texts.join("\n\n")).failing(results.failure())
}

pub(crate) fn scores(trained: &Trained) -> Output {
    Output::new(&trained.metrics, scores_text(trained))
}

pub(crate) fn evaluated(Evaluated { scores, skipped }: &Evaluated) -> Output {
    let mut result = json!(scores.metrics);
    if !skipped.is_empty() {
        result["skipped"] = json!(skipped);
    }
    Output::new(&result, scores_text(scores))
}

fn scores_text(Trained { out, metrics }: &Trained) -> String {
    let kind = metrics.kind.name();
    let mut names: Vec<&String> = metrics.test.keys().collect();
    names.sort_by_key(|name| !name.starts_with(kind));
    let rows = names.into_iter().map(|name| {
        let [validation, test] = [&metrics.validation, &metrics.test].map(|scores| {
            scores
                .get(name)
                .filter(|s| s.forecasts > 0)
                .map_or("-".to_owned(), |s| format!("{:.2}", s.mape))
        });
        [name.replace("_offline", ", not tuned online"), validation, test]
    });
    let mut lines = vec![format!("MAPE in percent, {}", metrics.provenance.subject())];
    lines.push(table(["predictor", "validation", "test"], 1, rows));
    let score = &metrics.test[kind];
    if score.by_horizon.len() > 1 {
        let steps: Vec<String> = score.by_horizon.iter().map(|mape| format!("{mape:.2}")).collect();
        lines.push(format!("test, by iterations ahead: {}", steps.join(" ")));
    }
    lines.extend(
        score
            .by_sampling
            .iter()
            .map(|(which, mape)| format!("test, {which} by sampling: {mape:.2}")),
    );
    if score.forecasts > 0 {
        let percent = 100.0 * metrics.interval_coverage;
        lines.push(format!("the 90 % intervals hold {percent:.1} % of the test values"));
    }
    if metrics.kind == Kind::Auto {
        lines.push(choice_text(&metrics.blend));
    }
    lines.push(format!("results are in {out}"));
    lines.join("\n")
}

/// What `auto` chose, from its blend.
fn choice_text(blend: &BTreeMap<String, f64>) -> String {
    let network = Branch::Mlp.name();
    let mut members = Vec::from_iter(blend.iter().filter(|(name, _)| *name != network));
    members.sort_by(|a, b| b.1.total_cmp(a.1));
    let share = |(name, weight): (&String, &f64)| format!("{name} {:.0} %", 100.0 * weight);
    let network = match blend.get(network) {
        Some(weight) => format!("a neural network adds to that, with weight {weight:.2}"),
        None => "no neural network, since validation showed no gain from one".to_owned(),
    };
    format!(
        "auto ends with {}; {network}",
        Vec::from_iter(members.into_iter().map(share)).join(", ")
    )
}

pub(crate) fn prediction(predicted @ Predicted { prediction, finished }: &Predicted) -> Output {
    let Prediction { run, job, iteration, predicted_ns, .. } = prediction;
    let millis = |nanos: f64| format!("{:.4}", nanos / 1e6);
    let mut lines = Vec::new();
    if predicted_ns.len() <= LISTED_RANKS {
        let rows =
            predicted_ns.iter().enumerate().map(|(rank, &nanos)| [rank.to_string(), millis(nanos)]);
        lines.push(table(["rank", "ms"], 0, rows));
    }
    let steps = std::iter::once(predicted_ns).chain(&prediction.later_ns);
    for (iteration, ranks) in (*iteration..).zip(steps) {
        let [least, most] =
            [f64::min, f64::max].map(|pick| millis(ranks.iter().copied().fold(ranks[0], pick)));
        lines.push(format!(
            "{run} job {job} iteration {iteration}: {least} to {most} ms over {} ranks",
            ranks.len()
        ));
    }
    let factor = prediction.interval_factor;
    let (below, above) = (100.0 * (1.0 - factor.recip()), 100.0 * (factor - 1.0));
    lines.push(format!("90 % interval of iteration {iteration}: -{below:.1} % to +{above:.1} %"));
    lines.extend(prediction.sample_age_ns.map(|age| match age > 0.0 {
        true => format!("the newest sample is {} ms older than the last mark", millis(age)),
        false => "the samples reach the last mark".to_owned(),
    }));
    lines.extend(finished.then(|| format!("job {job} is finished")));
    Output::new(predicted, lines.join("\n"))
}
