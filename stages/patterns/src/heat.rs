//! A picture of who sends how much to whom.

/// The most cells along a side of a picture.
const SIDE: u32 = 64;

/// A matrix of bytes, with ranks pooled if they are many.
#[derive(Clone, Debug)]
pub struct Heat {
    /// How many ranks it spans.
    pub ranks: u32,
    /// `[sender][receiver]`.
    pub cells: Vec<Vec<f64>>,
}

impl Heat {
    pub(crate) fn new(ranks: u32) -> Self {
        let side = ranks.div_ceil(ranks.div_ceil(SIDE)) as usize;
        Self { ranks, cells: vec![vec![0.0; side]; side] }
    }

    /// The ranks along a side of a cell.
    pub fn pooled(&self) -> u32 {
        self.ranks.div_ceil(SIDE)
    }

    pub(crate) fn add(&mut self, from: u32, to: u32, bytes: f64) {
        let [from, to] = [from, to].map(|rank| (rank / self.pooled()) as usize);
        self.cells[from][to] += bytes;
    }
}
