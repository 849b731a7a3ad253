//! The members on made-up jobs whose rules are known.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use smart_core::statistics::mean;
use smart_learner::Kind;

use super::examples::Example;
use super::ridge::Ridge;
use super::{Ensemble, Excerpt, Member, TrainingSet};
use crate::features::{CoRunner, Inputs, Shape};
use crate::history::{History, Past};
use crate::iteration::Iteration;
use crate::synthetic::synthetic;

const SHAPE: Shape = Shape { history: 16, windows: 2, counters: 0, horizon: 1 };
const USUAL_NS: f64 = 1e6;
const NOISE: f64 = 0.01;

/// A job of one rank, whose log duration is `rule` of the iteration and of its start, plus noise.
fn job(seed: u64, length: u32, rule: impl Fn(u32, f64) -> f64) -> History {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut history = History::new("made up");
    let mut now_ns = 0.0;
    for number in 0..length {
        let level = rule(number, now_ns) + random.random_range(-NOISE..NOISE);
        let duration_ns = USUAL_NS * level.exp();
        now_ns += duration_ns;
        history.push(Iteration::new(number, vec![duration_ns], &[now_ns]).unwrap()).unwrap();
    }
    history
}

fn following(kind: Kind, others: &[Past<'_>]) -> Ensemble {
    let excerpts = (0..others.len()).map(|at| Excerpt::of(others[at], at, others.len()));
    let mut members = Ensemble::new(kind, SHAPE, TrainingSet::of(excerpts.collect()));
    members.follow(8);
    members
}

fn errors(members: &Ensemble, job: Past<'_>, origins: std::ops::Range<usize>) -> Vec<f64> {
    origins.map(|origin| members.predict(job.until(origin)).error(&[], job)).collect()
}

fn mean_error(kind: Kind, job: &History, origins: std::ops::Range<usize>) -> f64 {
    mean(errors(&following(kind, &[]), job.past(), origins).into_iter())
}

#[test]
fn the_ridge_finds_planted_slopes_among_noise_and_spikes() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let inputs = |values: Vec<f64>| {
        let groups = (0..values.len()).map(|at| usize::from(at >= 2)).collect();
        Inputs { values, groups, offsets: 0 }
    };
    let truth = |values: &[f64]| 0.1 + 0.5 * values[0] - 0.2 * values[1];
    let example = |number: usize| {
        let values: Vec<f64> = (0..40).map(|_| random.random_range(-1.0..1.0)).collect();
        let spike = f64::from(number.is_multiple_of(50));
        let target = truth(&values) + random.random_range(-0.02..0.02) + spike;
        Example { inputs: inputs(values).into(), target, weight: 1.0 }
    };
    let examples: Vec<Example> = (0..400).map(example).collect();
    let ridge = Ridge::fit(&examples[..300]);
    let miss =
        |one: &Example| (ridge.predict(&one.inputs.values) - truth(&one.inputs.values)).abs();
    assert!(mean(examples[300..].iter().map(miss)) < 0.004);
}

#[test]
fn periods_are_found_from_the_data() {
    for period in [3, 10, 13, 40] {
        let job = job(period.into(), 300, |number, _| 0.4 * f64::from(number % period == 1));
        for kind in [Kind::Ridge, Kind::Auto] {
            let error = mean_error(kind, &job, 220..300);
            assert!(error < 0.8 * NOISE, "{period} {kind:?}: {error}");
        }
    }
}

#[test]
fn a_period_is_followed_when_it_slips() {
    let is_peak =
        |number: u32| (number - number / 57).is_multiple_of(10) && !number.is_multiple_of(57);
    let job = job(4, 400, |number, _| 0.3 * f64::from(is_peak(number)));
    let errors = errors(&following(Kind::Auto, &[]), job.past(), 160..360);
    // Each of these four slips costs the peak that does not come, and the one that is late.
    assert!(errors.iter().filter(|&&error| error > 0.1).count() <= 8);
}

#[test]
fn two_levels_that_take_turns_are_told_apart() {
    let job = job(6, 150, |number, _| 0.7 * f64::from(number % 2));
    let trained = TrainingSet::of(vec![Excerpt::of(job.past().until(90), 0, 1)]);
    let as_trained = errors(&Ensemble::new(Kind::Ridge, SHAPE, trained), job.past(), 90..150);
    assert!(mean(as_trained.into_iter()) < 2.0 * NOISE);
    assert!(mean_error(Kind::Auto, &job, 90..150) < 2.0 * NOISE);
}

#[test]
fn a_large_dip_is_expected_after_a_few_cycles() {
    let job = job(5, 60, |number, _| -1.6 * f64::from(number % 5 == 4));
    assert!(mean_error(Kind::Auto, &job, 30..60) < 0.05);
}

#[test]
fn a_co_runners_phase_and_its_end_are_used() {
    const OTHER_NS: f64 = 7.3e6;
    let harm = |now_ns: f64| 0.2 * (now_ns / OTHER_NS).fract();
    let marks = |until_ns: f64| {
        let all = (1..).map(|done| f64::from(done) * OTHER_NS);
        vec![CoRunner { ends_ns: all.take_while(|&end_ns| end_ns <= until_ns).collect() }]
    };
    let [unwarned, mut disturbed] = [(); 2].map(|()| job(1, 200, |_, now_ns| harm(now_ns)));
    let blind = mean_error(Kind::Ridge, &unwarned, 150..200);
    disturbed.set_co_runners(marks(1e9));
    assert!(mean_error(Kind::Ridge, &disturbed, 150..200) < 0.5 * blind);

    // A step of 0.25 is too small to count as a new level without a cause.
    let end_ns = 20.0 * OTHER_NS;
    let mut relieved = job(2, 200, |_, now_ns| 0.25 * f64::from(now_ns < end_ns));
    relieved.set_co_runners(marks(end_ns));
    let after = 2 + relieved.past().iterations().partition_point(|done| done.end_ns() < end_ns);
    assert!(mean_error(Kind::Auto, &relieved, after..after + 10) < 2.0 * NOISE);
}

#[test]
fn the_trees_learn_a_rule_that_is_not_linear() {
    let map = |x: f64| 1.0 - 2.0 * x * x;
    let job = job(3, 300, |number, _| 0.15 * (0..number).fold(0.3, |x, _| map(x)));
    let [ridge, trees, auto] =
        [Kind::Ridge, Kind::Trees, Kind::Auto].map(|kind| mean_error(kind, &job, 240..300));
    assert!(trees < 0.5 * ridge && auto < 1.05 * trees, "{ridge} {trees} {auto}");

    let weights = following(Kind::Auto, &[]).weights(job.past(), 0);
    assert!(weights.iter().any(|&(member, weight)| member == Member::Trees && weight > 0.9));
}

#[test]
fn auto_never_trails_its_best_member_by_much() {
    for seed in 0..12 {
        let job = synthetic(seed).unwrap();
        let [ridge, trees, auto] =
            [Kind::Ridge, Kind::Trees, Kind::Auto].map(|kind| mean_error(kind, &job, 48..128));
        assert!(auto < 1.1 * ridge.min(trees), "seed {seed}: {ridge} {trees} {auto}");
    }
}

#[test]
fn one_freak_iteration_leaves_the_later_forecasts_as_they_were() {
    for (seed, freak) in (0..).zip([3, 17, 60, 61, 98]) {
        for (kind, factor) in [(Kind::Auto, 10.0), (Kind::Auto, 1000.0), (Kind::Ridge, 1000.0f64)] {
            // When a young job's period is found hangs on every iteration, so those have none.
            let rule = |number| 0.3 * f64::from(number % 10 == 0 && freak > 50);
            let spike = |number| factor.ln() * f64::from(number == freak);
            let jobs =
                [job(seed, 120, |at, _| rule(at)), job(seed, 120, |at, _| rule(at) + spike(at))];
            let members = following(kind, &[]);
            let [usual, after] = jobs.map(|job| {
                let next = |origin| members.predict(job.past().until(origin)).weighed(&[]);
                Vec::from_iter((freak as usize + 2..120).map(|origin| next(origin).steps[0][0]))
            });
            let worst =
                usual.iter().zip(after).map(|(a, b)| (b / a - 1.0).abs()).fold(0.0, f64::max);
            assert!(worst < 0.1, "{kind:?}, {factor} times iteration {freak}: {worst}");
        }
    }
}

#[test]
fn other_runs_tell_a_young_job_what_its_workload_does() {
    let rule = |level: f64| move |number: u32, _| level + 0.4 * f64::from(number % 11 == 7);
    let others = [job(1, 100, rule(0.0)), job(2, 100, rule(0.7))];
    let young = job(3, 31, rule(-0.5));
    let error = |others: &[Past<'_>]| {
        mean(errors(&following(Kind::Auto, others), young.past(), 5..31).into_iter())
    };
    assert!(error(&others.each_ref().map(History::past)) < 0.5 * error(&[]));
    // Its own iterations would tell it its future.
    assert_eq!(error(&[young.past()]), error(&[]));
}
