//! The patterns, each with a generator and a recogniser.

mod all_to_all;
mod butterfly;
mod grid;
mod pattern;
mod rooted;
mod shift;
mod stencil;
mod sweep;
mod transpose;

pub(crate) use self::pattern::{Pattern, Random};
use crate::Kind;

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
