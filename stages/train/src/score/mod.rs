//! Putting a model to work: on the iterations that it was not fitted to, and on those to come.

pub(crate) mod cases;
pub(crate) mod evaluate;
pub(crate) mod linear;
pub(crate) mod predict;
pub(crate) mod scores;
pub(crate) mod summary;
