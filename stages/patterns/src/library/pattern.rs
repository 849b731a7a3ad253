//! What every pattern of the library can do.

use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Groups;
use crate::probe::Probe;
use crate::shape::Shape;

pub(crate) type Random = Xoshiro256PlusPlus;

/// Takes an edge's strand, sender and receiver.
pub(crate) type Emit<'a> = dyn FnMut((usize, u32, u32)) + 'a;

/// A pattern on one communicator. Repeating it on sub-communicators is not its concern.
pub(crate) trait Pattern {
    /// Emits one member's share of the edges. Over all members, each edge comes once.
    fn generate(&self, shape: &Shape, member: u32, emit: &mut Emit<'_>);
    /// The shapes that samples of the traffic allow. The search confirms them on every edge.
    fn recognise(&self, probe: &Probe<'_>) -> Vec<Shape>;
    /// A shape at random, if the groups have one.
    fn draw(&self, groups: Groups, random: &mut Random) -> Option<Shape>;
    /// In words.
    fn describe(&self, shape: &Shape) -> String;
}
