//! The networks against PyTorch. `tests/fixtures/make_model.py` wrote the expected numbers.

use std::cell::RefCell;
use std::sync::Arc;

use burn::backend::{Autodiff, Flex};
use serde_json::Value;
use smart_core::Collective;
use smart_learner::{
    Config, Design, Example, Graph, Group, Kind, Learner, RegionGraph, RegionUse, Spec, StartFrom,
    Step, View,
};

use crate::batching::Batching;
use crate::engine::Engine;
use crate::fetch;
use crate::gpt2::{Gpt2, Past};
use crate::pretrained::Pretrained;
use crate::tensors::{matrix, values};

const TOLERANCE: f32 = 1e-3;

fn expected(case: &str) -> Value {
    let all: Value =
        serde_json::from_str(include_str!("../../../tests/fixtures/model.json")).unwrap();
    all[case].clone()
}

fn numbers(value: &Value) -> Vec<f32> {
    serde_json::from_value(value.clone()).unwrap()
}

/// The fixture script's formula.
fn noise(name: &str, count: usize, scale: f32) -> Vec<f32> {
    let seed: u32 = (1..).zip(name.bytes()).map(|(at, byte)| at * u32::from(byte)).sum();
    let value = |at: u32| {
        let state = (at + seed).wrapping_mul(2_654_435_761);
        let state = (state ^ state >> 15).wrapping_mul(2_246_822_519);
        (((state ^ state >> 13) >> 8) as f32 / (1 << 23) as f32 - 1.0) * scale
    };
    (0..count as u32).map(value).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>() as f32
}

#[track_caller]
fn assert_close(found: &[f32], wanted: &[f32]) {
    assert_eq!(found.len(), wanted.len());
    let errors: Vec<f32> = found.iter().zip(wanted).map(|(a, b)| a - b).collect();
    let relative = (dot(&errors, &errors) / dot(wanted, wanted)).sqrt();
    assert!(relative < TOLERANCE, "the relative error is {relative}");
}

/// None, after a note, where GPT-2 cannot be had and CI does not insist.
fn pretrained() -> Option<Pretrained> {
    match fetch(&Config::default().llm) {
        Ok(folder) => Some(Pretrained::open(&folder).unwrap()),
        Err(error) if std::env::var_os("SMART_TEST_ALL").is_none() => {
            std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("skipped: {error}\n").as_bytes(),
            )
            .unwrap();
            None
        }
        Err(error) => panic!("{error}"),
    }
}

fn examples(count: usize, ranks: usize) -> Vec<Example> {
    let peer = |port| {
        [(0, 4), (4, 0), (5, 7), (7, 5)].iter().find(|link| link.0 == port).map(|link| link.1)
    };
    let routers = [0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2].into_iter().enumerate();
    let graph = Graph::new(&routers.map(|(port, router)| (router, peer(port))).collect::<Vec<_>>());
    let view = Arc::new(View::new(Arc::new(graph), [2, 10, 3][..ranks].to_vec()));
    let example = |at: usize| {
        let history = noise(&format!("history {at}"), 6 * ranks, 1.0);
        let group = |(rank, series): (u32, &[f32])| Group {
            series: series.to_vec(),
            statistics: [90 + rank % 2, 112, 99],
        };
        Example {
            features: noise(&format!("features {at}"), Example::FEATURES, 1.0),
            links: noise(&format!("links {at}"), 3 * Example::LINKS, 1.0),
            view: Some(Arc::clone(&view)),
            ports: (0..3)
                .map(|step| noise(&format!("ports {at} {step}"), 11 * 5, 1.0).into())
                .collect(),
            groups: (0..).zip(history.chunks(6)).map(group).collect(),
            group_of: (0..ranks).collect(),
            history,
            targets: noise(&format!("targets {at}"), 2 * ranks, 0.3)
                .into_iter()
                .map(|t| (t, 0.25))
                .collect(),
            squared: 0.5,
            dropout: None,
        }
    };
    (0..count).map(example).collect()
}

fn engine(kind: Kind, batching: Batching, regions: RegionUse) -> Engine<Flex> {
    let config = Config {
        kind,
        t_in_gnn: 3,
        t_in_llm: 6,
        horizon: 2,
        llm_layers: 2,
        start: StartFrom::None,
        ..Config::default()
    };
    let spec = Spec {
        config,
        features: 5,
        workload: Some("milc".to_owned()),
        communication: None,
        regions,
        spread: 0.05,
        design: Design::Current,
    };
    let mut engine = Engine::new(spec, 0, Default::default(), batching, 2).unwrap();
    let mut weights = engine.weights();
    let draw = |(name, [rows, columns]): &(String, [usize; 2])| {
        let inputs = *rows as f32;
        noise(
            name,
            rows * columns,
            if *rows == 1 { 0.1 } else { 1.5 * (inputs / 128.0).max(1.0) / inputs.sqrt() },
        )
    };
    weights.values = weights.layout.iter().flat_map(draw).collect();
    engine.restore(&weights);
    engine
}

/// In the passes of a CPU, in one pass of a device, and in a device's passes of one example.
fn assert_matches_pytorch(kind: Kind) {
    for batching in
        [Batching::Cache, Batching::Device { bytes: usize::MAX }, Batching::Device { bytes: 0 }]
    {
        assert_engine_matches_pytorch(kind, engine(kind, batching, RegionUse::None));
    }
    assert_learns_as_in_pytorch(kind);
}

/// The loss follows PyTorch's step by step, to within a fiftieth of its whole fall.
fn assert_learns_as_in_pytorch(kind: Kind) {
    let wanted = numbers(&expected(&format!("{} curve", kind.name())));
    let fall = wanted[0] - wanted[wanted.len() - 1];
    let mut engine = engine(kind, Batching::Cache, RegionUse::None);
    let examples = examples(3, 3);
    let step = Step { rate: 5e-5, decay: 0.01, clip: 5.0, all_reduce: None };
    for (number, wanted) in wanted.into_iter().enumerate() {
        let found = engine.step(&examples, &step);
        assert!((found - wanted).abs() < fall / 50.0, "step {number}: {found}, not {wanted}");
    }
}

/// With autodiff off and on, for a batch in uneven lanes and for one rank of one window.
fn assert_engine_matches_pytorch(kind: Kind, mut engine: Engine<Flex>) {
    for (count, ranks) in [(3, 3), (1, 1)] {
        let (examples, wanted) =
            (examples(count, ranks), expected(&format!("{} {count} {ranks}", kind.name())));
        assert_close(&engine.predict(&examples).concat().concat(), &numbers(&wanted["outputs"]));
        let gradient = values(engine.gradient(&examples));
        let (mut rest, layout) = (gradient.as_slice(), engine.weights().layout);
        assert_eq!(layout.len(), wanted["gradients"].as_object().unwrap().len());
        for (name, [rows, columns]) in layout {
            let slopes = rest.split_off(..rows * columns).unwrap();
            let found =
                [dot(slopes, slopes).sqrt(), dot(slopes, &noise("probe", slopes.len(), 1.0))];
            let wanted = numbers(&wanted["gradients"][&name]);
            // Some gradients, such as that of a key's bias, are zero but for rounding.
            let allowed = TOLERANCE * wanted[0] + 1e-7;
            assert!(
                (0..2).all(|at| (found[at] - wanted[at]).abs() < allowed),
                "{name}: {found:?} {wanted:?}"
            );
        }
        assert_close(rest, &[wanted["loss"].as_f64().unwrap() as f32]);
    }
}

#[test]
fn windows_of_two_machines_give_in_one_pass_what_they_give_apart() {
    let mut mixed = examples(4, 3);
    let pairs =
        Vec::from_iter((0..11).map(|port| (port as u32 / 6, (port % 6 == 0).then(|| 6 - port))));
    let other = Arc::new(View::new(Arc::new(Graph::new(&pairs)), vec![1, 8, 9]));
    mixed.iter_mut().step_by(2).for_each(|example| example.view = Some(Arc::clone(&other)));
    for kind in [Kind::Gnn, Kind::Dcrnn] {
        let [mut together, mut apart] = [Batching::Cache, Batching::Device { bytes: 0 }]
            .map(|batching| engine(kind, batching, RegionUse::None));
        let forecasts = |engine: &mut Engine<Flex>| engine.predict(&mixed).concat().concat();
        assert_close(&forecasts(&mut together), &forecasts(&mut apart));
        assert_close(&values(together.gradient(&mixed)), &values(apart.gradient(&mixed)));
    }
}

#[test]
fn a_devices_sliced_products_and_picks_give_the_gradient_of_a_cpu() {
    // So many windows have thousands of rows, and all ranks of each pick one row of the perceptron.
    let many = examples(190, 3);
    for kind in [Kind::Gnn, Kind::Dcrnn, Kind::Mlp] {
        let [cpu, device] = [Batching::Cache, Batching::Device { bytes: usize::MAX }]
            .map(|batching| values(engine(kind, batching, RegionUse::None).gradient(&many)));
        assert_close(&device, &cpu);
    }
}

/// Two processes with the same examples. It notes the length of each exchange.
#[derive(Default)]
struct Twins(RefCell<Vec<usize>>);

impl Collective for Twins {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        2
    }

    fn all_reduce(&self, values: &mut [f32]) {
        self.0.borrow_mut().push(values.len());
        values.iter_mut().for_each(|value| *value *= 2.0);
    }
}

#[test]
fn a_gradient_that_is_exchanged_in_two_parts_is_the_whole_one() {
    let with_gpt2 = pretrained().map(|_| (Kind::Smart, 2));
    for (kind, parts) in with_gpt2.into_iter().chain([(Kind::Gnn, 1)]) {
        // Every process must make the same calls, with one pass, several or none.
        let mut calls = Vec::new();
        for (bytes, count) in [(usize::MAX, 3), (0, 3), (0, 0)] {
            let mut engine = engine(kind, Batching::Device { bytes }, RegionUse::None);
            let (examples, twins) = (examples(count, 3), Twins::default());
            let whole = values(engine.gradient(&examples) * 2.0);
            let found = engine.exchanged_gradient(&examples, &twins);
            if count > 0 {
                assert_close(&found, &whole);
            } else {
                assert_eq!(found, whole);
            }
            calls.push(twins.0.into_inner());
        }
        assert!(calls.iter().all(|lengths| lengths.len() == parts && *lengths == calls[0]));
    }
}

#[test]
fn gpt2_gives_the_states_and_input_gradients_of_transformers() {
    let Some(files) = pretrained() else { return };
    let (device, wanted) = (Default::default(), expected("gpt2"));
    let gpt2 = Gpt2::<Autodiff<Flex>>::load(
        &files,
        &Config { llm_layers: 12, ..Config::default() },
        &device,
    )
    .unwrap();
    let tokens = matrix(noise("tokens", 10 * 768, 0.3), 768, &device).require_grad();
    let states = gpt2.forward(tokens.clone(), 2, &Past::new()).0;
    let gradients =
        (states.clone() * matrix(noise("probe", 10 * 768, 1.0), 768, &device)).sum().backward();
    let sampled = |all: Vec<f32>| all.into_iter().step_by(13).collect::<Vec<_>>();
    assert_close(&sampled(values(states)), &numbers(&wanted["states"]));
    assert_close(&sampled(values(tokens.grad(&gradients).unwrap())), &numbers(&wanted["gradient"]));
}

#[test]
fn smart_equals_a_plain_version_without_the_savings() {
    if pretrained().is_some() {
        assert_matches_pytorch(Kind::Smart);
    }
}

#[test]
fn the_lstm_equals_pytorchs() {
    assert_matches_pytorch(Kind::Lstm);
}

#[test]
fn the_perceptron_equals_pytorchs() {
    assert_matches_pytorch(Kind::Mlp);
}

#[test]
fn dcrnn_equals_a_version_with_dense_matrices() {
    assert_matches_pytorch(Kind::Dcrnn);
}

#[test]
fn steps_lower_the_loss_and_one_that_is_not_finite_changes_nothing() {
    let (mut engine, mut examples) =
        (engine(Kind::Gnn, Batching::Cache, RegionUse::None), examples(2, 3));
    let step = Step { rate: 1e-3, decay: 0.0, clip: 5.0, all_reduce: None };
    let losses: Vec<f32> = (0..30).map(|_| engine.step(&examples, &step)).collect();
    assert!(losses[29] < 0.7 * losses[0], "{losses:?}");
    let before = engine.weights();
    examples[1].targets[0].0 = f32::NAN;
    assert!(engine.step(&examples, &step).is_nan());
    assert_eq!(engine.weights(), before);
}

#[test]
fn with_a_region_for_each_port_the_coarse_graph_is_the_fine_one() {
    for (count, ranks) in [(1, 1), (3, 3)] {
        let results = |of_port: Vec<usize>| {
            let mut examples = examples(count, ranks);
            let (graph, ports) =
                (Arc::clone(&examples[0].view().graph), examples[0].view().ports.clone());
            let regions = Some(Arc::new(RegionGraph::new(&graph, of_port)));
            let view = Arc::new(View::new(graph, ports).with_regions(regions));
            examples.iter_mut().for_each(|example| example.view = Some(Arc::clone(&view)));
            [RegionUse::Features, RegionUse::Coarsened].map(|regions| {
                let mut engine = engine(Kind::Gnn, Batching::Cache, regions);
                [engine.predict(&examples).concat().concat(), values(engine.gradient(&examples))]
            })
        };
        let [fine, coarse] = results((0..11).collect());
        fine.iter().zip(&coarse).for_each(|(fine, coarse)| assert_close(coarse, fine));
        let [merged, _] = results((0..11).map(|port| port / 4).collect());
        assert_ne!(merged[0], fine[0]);
    }
}
