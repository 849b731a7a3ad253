//! The processes that share a network's work.

use std::ops::Range;

/// The processes that train or forecast together.
pub trait Collective {
    /// This process's number.
    fn index(&self) -> usize;
    /// How many there are.
    fn count(&self) -> usize;
    /// Replaces `values` by their sum over all processes, the same on each.
    fn all_reduce(&self, values: &mut [f32]);

    /// This process's block of the sum over all. `values` has one block for each, of equal length.
    fn sum_block(&self, mut values: Vec<f32>) -> Vec<f32> {
        self.all_reduce(&mut values);
        values.drain(share_of(self.index(), self.count(), values.len())).collect()
    }

    /// Every process's block, one after the other. All are equally long.
    fn join_blocks(&self, block: Vec<f32>) -> Vec<f32> {
        let mut all = vec![0.0; block.len() * self.count()];
        all[self.index() * block.len()..][..block.len()].copy_from_slice(&block);
        self.all_reduce(&mut all);
        all
    }

    /// Every process's bytes, by process. They must not be empty: Open MPI takes the address of an
    /// empty buffer for `MPI_IN_PLACE`.
    fn all_gather(&self, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        // A sum with zeros passes bytes on, for an implementation that has nothing but sums.
        let from = |sender: usize, own: &[u8], length: usize| -> Vec<u8> {
            let mut values = vec![0.0; length];
            if sender == self.index() {
                values = own.iter().copied().map(f32::from).collect();
            }
            self.all_reduce(&mut values);
            values.into_iter().map(|value| value as u8).collect()
        };
        let of_sender = |sender: usize| {
            let length = from(sender, &bytes.len().to_le_bytes(), size_of::<usize>());
            from(sender, &bytes, usize::from_le_bytes(length.try_into().unwrap_or_default()))
        };
        (0..self.count()).map(of_sender).collect()
    }

    /// On the first process, hands `receive` every process's bytes in turn.
    fn to_first(&self, bytes: Vec<u8>, receive: &mut dyn FnMut(Vec<u8>)) {
        self.all_gather(bytes).into_iter().filter(|_| self.index() == 0).for_each(receive);
    }
}

/// A process on its own.
#[derive(Clone, Copy, Debug)]
pub struct Alone;

impl Collective for Alone {
    fn index(&self) -> usize {
        0
    }

    fn count(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}

    fn all_gather(&self, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        vec![bytes]
    }
}

/// This process's part of `count` things.
pub fn share(processes: &dyn Collective, count: usize) -> Range<usize> {
    share_of(processes.index(), processes.count(), count)
}

fn share_of(process: usize, processes: usize, count: usize) -> Range<usize> {
    process * count / processes..(process + 1) * count / processes
}
