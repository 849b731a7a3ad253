//! Weighing the members by their recent errors.

use super::member::Member;

/// The iterations whose errors count.
pub(super) const JUDGED: usize = 128;
/// In iterations, how soon an error counts half.
const HALF_LIFE: f64 = 64.0;
/// As a log, the most that the least error counts. A spike that nobody foresaw would otherwise make
/// all members look alike.
const MAX_ERROR: f64 = 0.3;
/// A member whose errors are a tenth larger loses a factor of 1.1 to this power for each iteration
/// that shows it.
const SHARPNESS: f64 = 0.2;

/// By [`Member::ALL`].
pub(super) type ByMember = [f64; Member::ALL.len()];

/// `errors` are those of the levels, the newest first.
pub(super) fn weights(errors: impl Iterator<Item = ByMember>) -> ByMember {
    let mut losses = [1e-9; Member::ALL.len()];
    let mut evidence = 0.0;
    for (age, errors) in (0..).zip(errors) {
        let weight = 0.5f64.powf(f64::from(age) / HALF_LIFE);
        evidence += weight;
        let errors = errors.map(f64::abs);
        let unforeseen = (errors.into_iter().fold(f64::INFINITY, f64::min) - MAX_ERROR).max(0.0);
        for (loss, error) in losses.iter_mut().zip(errors) {
            *loss += weight * (error - unforeseen);
        }
    }
    let least = losses.into_iter().fold(f64::INFINITY, f64::min);
    let odds = losses.map(|loss| (least / loss).powf(SHARPNESS * evidence));
    odds.map(|odd| odd / odds.iter().sum::<f64>())
}
