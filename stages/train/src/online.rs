//! Online tuning: forecasting a job in time order, and learning from each stretch that has ended.

use std::ops::Range;
use std::time::Instant;

use crate::blend::Blend;
use crate::forecaster::{Forecaster, Job, Lesson, Parts};
use crate::series::splits;
use crate::{Card, Error, Tuning};

/// In iterations, how soon evidence counts half.
const LINEAR_HALF_LIFE: f64 = 300.0;
const BLEND_HALF_LIFE: f64 = 64.0;

/// A forecast, the weights of its additions, and the weight that the linear predictor alone gives
/// the roll-ups.
pub(crate) type Weighed = (Parts, Vec<f64>, f64);

/// The forecasts from `origins`. The model is left as it was found.
pub(crate) fn tuned(
    forecaster: &mut Forecaster<'_>,
    job: &Job<'_>,
    origins: Range<usize>,
    card: &Card,
    tuning: &mut Tuning,
) -> Result<Vec<Weighed>, Error> {
    let (linear, weights) =
        (forecaster.linear.clone(), forecaster.learner.as_ref().map(|l| l.weights()));
    let forecasts = walk(forecaster, job, origins, card, tuning);
    forecaster.linear = linear;
    if let Some((learner, weights)) = forecaster.learner.as_mut().zip(weights) {
        learner.restore(&weights);
    }
    forecasts
}

fn walk(
    forecaster: &mut Forecaster<'_>,
    job: &Job<'_>,
    origins: Range<usize>,
    card: &Card,
    tuning: &mut Tuning,
) -> Result<Vec<Weighed>, Error> {
    let (settings, context, series) = (forecaster.settings, forecaster.context, &job.series);
    let first = splits(series.len()).0;
    let mut blends =
        [&card.blend[..], &card.blend[..1]].map(|weights| Blend::around(weights, card.spread));
    let (mut weights, mut mix) = (card.blend.clone(), card.blend[0]);
    let (mut all, mut start) = (Vec::new(), origins.start);
    while start < origins.end {
        let end = start.max(first).saturating_add(settings.online.every).min(origins.end);
        let forecasts = forecaster.forecast(job, start..end)?;
        all.extend(forecasts.iter().map(|parts| (parts.clone(), weights.clone(), mix)));
        (context.progress)("online tuning", (end - origins.start) as f64 / origins.len() as f64);
        if context.anywhere([(context.is_stopped)()]) == [true] {
            return Err(Error::Stopped("after training, while scoring".to_owned()));
        }
        if end < origins.end {
            // Everything before `end` has now happened.
            let clock = Instant::now();
            for (parts, blend) in forecasts.iter().flat_map(|parts| [(parts, 0), (parts, 1)]) {
                let keep = 0.5f64.powf(BLEND_HALF_LIFE.recip());
                blends[blend].observe(keep, |weights| parts.error(weights, series, end));
            }
            let lesson =
                |parts: &Parts| Lesson { job, parts: parts.clone(), known: end, dropout: None };
            let lessons: Vec<Lesson<'_>> =
                forecasts[context.share(forecasts.len())].iter().map(lesson).collect();
            let rate = settings.online.learning_rate;
            if rate > 0.0
                && !forecaster.learn(&lessons, forecasts.len(), weights[0], rate)?.is_finite()
            {
                return Err(Error::Diverged(format!(
                    "in online tuning on run {}",
                    series.run.name
                )));
            }
            let keep = 0.5f64.powf((end - start) as f64 / LINEAR_HALF_LIFE);
            forecaster.linear.update(job, &settings.model, start..end, keep);
            (weights, mix) = (blends[0].weights(), blends[1].weights()[0]);
            tuning.updates += 1;
            tuning.seconds += clock.elapsed().as_secs_f64();
        }
        start = end;
    }
    Ok(all)
}
