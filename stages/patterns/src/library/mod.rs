//! The patterns, each with a generator and a recogniser.

mod all_to_all;
mod butterfly;
mod grid;
mod rooted;
mod shift;
mod stencil;
mod sweep;
mod transpose;

use rand_xoshiro::Xoshiro256PlusPlus;

use crate::probe::Probe;
use crate::shape::Shape;
use crate::{Groups, Kind};

pub(crate) type Random = Xoshiro256PlusPlus;

/// Takes an edge's strand, sender and receiver.
type Emit<'a> = dyn FnMut((usize, u32, u32)) + 'a;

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

impl Kind {
    pub(crate) fn pattern(self) -> &'static dyn Pattern {
        match self {
            Self::AllToAll => &all_to_all::AllToAll,
            Self::Broadcast => &rooted::Rooted(Self::Broadcast),
            Self::Reduce => &rooted::Rooted(Self::Reduce),
            Self::Stencil => &stencil::Stencil,
            Self::Sweep => &sweep::Sweep,
            Self::Shift => &shift::Shift,
            Self::Transpose => &transpose::Transpose,
            Self::Butterfly => &butterfly::Butterfly,
        }
    }
}
