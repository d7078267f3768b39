//! Segments of both kinds, and seeded choices, for cases that try every combination.

use hydrant::{Job, Plain, Result, Segment};

use crate::data::word;

/// An allocated segment and a bound one, each of `len` zeroes on every rank. *Collective.*
pub fn both<T: Plain>(job: &Job, len: usize) -> Result<[Segment<T>; 2]> {
    Ok([job.attach(len)?, job.share(&job.bind(vec![T::new_zeroed(); len], None)?)?])
}

/// Gives the ids back, once all ranks are done with the segments. *Collective.*
pub fn delete_all<T: Plain>(job: &Job, segments: &[Segment<T>]) -> Result<()> {
    job.barrier()?;
    segments.iter().try_for_each(|segment| job.delete(segment))
}

/// The same seed gives the same choices on every rank and in every run.
pub struct Random {
    seed: u32,
    drawn: u32,
}

impl Random {
    pub fn new(seed: u32) -> Self {
        Self { seed, drawn: 0 }
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.drawn += 1;
        (word(&[self.seed, self.drawn, 0]) >> 16) as usize % end
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|index| items.swap(index, self.below(index + 1)));
    }
}

/// Elements with no period and no zero byte.
pub fn elements<T: Plain>(key: &[u32], len: usize) -> Vec<T> {
    let bytes = crate::data::pattern(key, len * size_of::<T>());
    bytes.chunks(size_of::<T>()).map(|bytes| T::read_from_bytes(bytes).unwrap()).collect()
}
