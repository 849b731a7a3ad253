//! The two steps in which a ridge regression spends its time.

use nalgebra::{DMatrix, DVector};
use smart_core::vectorised;

/// The sum of x xᵀ over the columns x of `inputs`, each with its weight.
pub(super) fn gram(inputs: &DMatrix<f64>, weights: &DVector<f64>) -> DMatrix<f64> {
    let size = inputs.nrows();
    let mut scaled = Vec::with_capacity(inputs.len());
    for (column, weight) in inputs.as_slice().chunks(size).zip(weights).filter(|it| *it.1 > 0.0) {
        let root = weight.sqrt();
        scaled.extend(column.iter().map(|value| value * root));
    }
    let scaled = DMatrix::from_vec(size, scaled.len() / size, scaled);
    &scaled * scaled.transpose()
}

/// The upper triangle U for which U Uᵀ is the inverse of a symmetric `matrix`. None unless that is
/// positive definite.
///
/// It is the inverse of Cholesky's factor. nalgebra has only the whole inverse, which takes four times the
/// arithmetic, and its loops are not vectorised.
pub(super) fn inverse_factor(mut matrix: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let size = matrix.nrows();
    let mut factor = DMatrix::<f64>::identity(size, size);
    // Gaussian elimination on the columns of the matrix, with the same steps on the identity.
    vectorised(
        #[inline(always)]
        || {
            for at in 0..size {
                let (pivot, later) = matrix.as_mut_slice()[at * size..].split_at_mut(size);
                let (own, others) = factor.as_mut_slice()[at * size..].split_at_mut(size);
                let diagonal = Some(pivot[at]).filter(|&value| value > 0.0)?;
                let columns = later.chunks_exact_mut(size).zip(others.chunks_exact_mut(size));
                for (row, (column, other)) in (at + 1..).zip(columns) {
                    let multiple = pivot[row] / diagonal;
                    subtract(&mut column[row..], multiple, &pivot[row..]);
                    subtract(&mut other[..=at], multiple, &own[..=at]);
                }
                let scale = diagonal.sqrt().recip();
                own[..=at].iter_mut().for_each(|value| *value *= scale);
            }
            Some(())
        },
    )?;
    Some(factor)
}

#[inline(always)]
fn subtract(from: &mut [f64], multiple: f64, values: &[f64]) {
    for (value, other) in from.iter_mut().zip(values) {
        *value -= multiple * other;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_factor_gives_nalgebras_inverse() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        for size in 1..30 {
            let inputs = DMatrix::from_fn(size, 60, |_, _| random.random_range(-1.0..1.0));
            let weights = DVector::from_fn(60, |at, _| (at % 5) as f64);
            let expected = &inputs * DMatrix::from_diagonal(&weights) * inputs.transpose();
            let factor = inverse_factor(gram(&inputs, &weights)).unwrap();
            assert!(
                (&factor * factor.transpose() - expected.try_inverse().unwrap()).amax() < 1e-10
            );
        }
        assert!(inverse_factor(DMatrix::from_element(2, 2, 1.0)).is_none());
    }
}
