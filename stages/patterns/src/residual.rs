//! The traffic that is not explained yet, and the bits that it would take to write it down.
//!
//! Each pair of ranks costs the entropy of its octave, where silence is one more octave, and each
//! volume the bits of its size. So removing traffic from rare places saves most.

use smart_core::traffic::Traffic;

use crate::shape::Shape;

/// The value of an entry that a pattern with uneven volumes has taken whole. Other patterns may
/// have had a part in it.
pub(crate) const TAKEN: f64 = -1.0;
/// A shape may lack this share of its edges, as where ranks hold no atoms.
const MAX_MISSING: f64 = 0.03;
const OCTAVES: usize = 64;

/// Which pairs talk, as compressed rows.
pub(crate) struct Graph {
    pub(crate) ranks: u32,
    starts: Vec<usize>,
    receivers: Vec<u32>,
    /// The precision to which volumes are paid for.
    unit: f64,
}

/// Where a shape's edges are among the entries.
pub(crate) struct Footprint {
    pub(crate) strands: Vec<Vec<u32>>,
    /// Its edges that have no entry.
    pub(crate) missing: usize,
}

impl Graph {
    pub(crate) fn new(Traffic { ranks, pairs, .. }: &Traffic) -> Self {
        Self {
            ranks: *ranks,
            starts: (0..=*ranks)
                .map(|rank| pairs.partition_point(|pair| pair.from < rank))
                .collect(),
            receivers: pairs.iter().map(|pair| pair.to).collect(),
            unit: pairs.iter().map(|pair| pair.bytes).fold(f64::MAX, f64::min) / 1024.0,
        }
    }

    /// The number of a pair's entry.
    pub(crate) fn find(&self, from: u32, to: u32) -> Option<usize> {
        let (start, end) = (self.starts[from as usize], self.starts[from as usize + 1]);
        Some(start + self.receivers[start..end].binary_search(&to).ok()?)
    }

    /// None if too many of its edges are missing.
    pub(crate) fn footprint(&self, shape: &Shape) -> Option<Footprint> {
        let mut strands: Vec<Vec<u32>> = Vec::new();
        let mut missing = 0;
        let mut count = 0;
        for (strand, from, to) in shape.edges() {
            strands.resize_with(strands.len().max(strand + 1), Vec::new);
            count += 1;
            match self.find(from, to) {
                Some(entry) => strands[strand].push(entry as u32),
                None if missing > 64 + count / 4 => return None,
                None => missing += 1,
            }
        }
        strands.retain(|strand| !strand.is_empty());
        (missing as f64 <= MAX_MISSING * count as f64).then_some(Footprint { strands, missing })
    }

    /// The bits of a volume: its logarithm, read off the float to within a tenth.
    pub(crate) fn bits(&self, volume: f64) -> f64 {
        (volume / self.unit + 1.0).to_bits() as f64 / (1u64 << 52) as f64 - 1023.0
    }
}

/// What the cost of a residual follows from.
#[derive(Clone)]
pub(crate) struct Tally {
    octaves: [u32; OCTAVES],
    /// The pairs that are not taken.
    pairs: f64,
    volume_bits: f64,
}

impl Tally {
    pub(crate) fn new(graph: &Graph, values: &[f64]) -> Self {
        let pairs = f64::from(graph.ranks) * f64::from(graph.ranks - 1);
        let mut tally = Self { octaves: [0; OCTAVES], pairs, volume_bits: 0.0 };
        values.iter().for_each(|&value| tally.change(graph, 0.0, value));
        tally
    }

    pub(crate) fn change(&mut self, graph: &Graph, old: f64, new: f64) {
        for (value, sign) in [(old, -1), (new, 1)].into_iter().filter(|&(value, _)| value > 0.0) {
            let bits = graph.bits(value);
            let octave = &mut self.octaves[(bits as usize).min(OCTAVES - 1)];
            *octave = octave.wrapping_add_signed(sign);
            self.volume_bits += f64::from(sign) * bits;
        }
        self.pairs -= f64::from(u8::from(new == TAKEN));
    }

    /// In bits, how unlikely it is that so many `edges` all have `least` or more, if they are like
    /// the other pairs.
    pub(crate) fn surprise(&self, graph: &Graph, least: f64, edges: usize) -> f64 {
        let octaves = &self.octaves[(graph.bits(least) as usize).min(OCTAVES - 1)..];
        let as_large: f64 = octaves.iter().map(|&count| f64::from(count)).sum();
        let edges = edges as f64;
        edges * ((self.pairs - edges + 1.0) / ((as_large - edges).max(0.0) + 0.5)).log2()
    }

    pub(crate) fn bits(&self) -> f64 {
        let counts = self.octaves.map(f64::from);
        let silent = self.pairs - counts.iter().sum::<f64>();
        let all = counts.into_iter().chain([silent]).filter(|&count| count > 0.0);
        self.volume_bits + all.map(|count| count * (self.pairs / count).log2()).sum::<f64>()
    }
}
