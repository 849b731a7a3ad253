//! Summing a gradient over the processes while the rest of it is still being computed.
//!
//! The backward pass through GPT-2 takes longest, and only the layers before GPT-2 need it. So the
//! network is cut at GPT-2's output. The gradient of everything after the cut goes through the host and
//! over MPI while the device works its way back through GPT-2.

use std::cell::RefCell;
use std::ops::Range;

use burn::tensor::backend::Backend;

use crate::language::BEFORE_GPT2;
use crate::tensors::Matrix;

/// GPT-2's output, and the copy without a history that the later layers have read in its place.
pub(crate) struct Cut<B: Backend>(RefCell<Option<[Matrix<B>; 2]>>);

impl<B: Backend> Cut<B> {
    pub(crate) fn new() -> Self {
        Self(RefCell::new(None))
    }

    /// Returns the copy of `states`, at which a backward pass stops.
    pub(crate) fn at(&self, states: Matrix<B>) -> Matrix<B> {
        let copy = states.clone().detach().require_grad();
        self.0.replace(Some([states, copy.clone()]));
        copy
    }

    /// None for a network without GPT-2.
    pub(crate) fn into_sides(self) -> Option<[Matrix<B>; 2]> {
        self.0.into_inner()
    }
}

/// Where the weights before the cut are, among all. They follow each other.
pub(crate) fn before_cut(layout: &[(String, [usize; 2])]) -> Range<usize> {
    let (mut end, mut range) = (0, None::<Range<usize>>);
    for (name, [rows, columns]) in layout {
        let start = end;
        end += rows * columns;
        if BEFORE_GPT2.iter().any(|prefix| name.starts_with(prefix)) {
            range.get_or_insert(start..end).end = end;
        }
    }
    range.unwrap_or(0..0)
}
