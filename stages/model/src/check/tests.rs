//! The bounds against TF32, emulated on the CPU.

use super::compare::{F32, LLM_LAYERS, TF32};
use super::{Bench, Comparison, cases};
use crate::Hardware;
use crate::rounding::LOST_BITS;

fn compared(name: Option<&str>, lost_bits: u32, unit: f64) -> Vec<Comparison> {
    let bench = Bench::with_layers(Hardware { threads: 2, gpu: None }, LLM_LAYERS).unwrap();
    LOST_BITS.set(lost_bits);
    let chosen = cases().into_iter().filter(|case| name.is_none_or(|name| case.name == name));
    chosen.map(|case| bench.compare_within(&case, unit).unwrap()).collect()
}

#[test]
fn tf32_stays_within_half_of_every_bound() {
    let comparisons = compared(None, 13, TF32);
    println!("{comparisons:#?}");
    let mut differences = comparisons.iter().flat_map(|comparison| &comparison.differences);
    assert!(differences.all(|one| one.found < one.bound / 2.0));
}

#[test]
fn fewer_bits_than_a_bound_allows_are_noticed() {
    assert!(compared(Some("gnn"), 0, F32)[0].ok);
    assert!(!compared(Some("gnn"), 13, F32)[0].ok);
    assert!(!compared(Some("gnn"), 18, TF32)[0].ok);
}
