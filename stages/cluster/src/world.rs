//! What the commands need of MPI, and the same for a process on its own.

use smart_core::{Alone, Collective};

pub(super) trait World: Collective {
    /// Ends after success, once all have got here.
    fn finish(self: Box<Self>);
    /// Ends every process after an error here. `tell` prints it, unless another process does.
    fn fail(self: Box<Self>, status: u8, tell: &dyn Fn() -> u8);
}

impl World for Alone {
    fn finish(self: Box<Self>) {}

    fn fail(self: Box<Self>, _: u8, tell: &dyn Fn() -> u8) {
        tell();
    }
}
