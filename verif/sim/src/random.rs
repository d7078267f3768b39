//! The one source of chance. It is written out here, so that no upgrade changes what a seed means.

use std::sync::LazyLock;

/// The most bytes that one operation moves.
pub const MOST_BYTES: usize = 1 << 20;

/// Random bytes. All data is cut from them, so it need not be kept to be checked.
pub static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = Random::new(0, "noise");
    (0..2 * MOST_BYTES / 8).flat_map(|_| random.word().to_le_bytes()).collect()
});

/// SplitMix64.
pub struct Random(u64);

impl Random {
    /// Each purpose has a stream of its own, so that a change to one leaves the others alone.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(purpose.bytes().fold(seed, |state, byte| mix(state, byte.into())))
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0, 0)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.word() % bound
    }

    pub fn index(&mut self, len: usize) -> usize {
        self.below(len as u64) as usize
    }

    pub fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    pub fn per_mille(&mut self, chance: u64) -> bool {
        self.below(1000) < chance
    }

    /// From `least` to `most`, with each order of magnitude as likely as the next.
    pub fn scale(&mut self, least: u64, most: u64) -> u64 {
        let span = most - least;
        let bits = self.below(u64::from(u64::BITS - span.leading_zeros()) + 1);
        least + self.below(1 << bits).min(span)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    pub fn bytes(&mut self, len: usize) -> &'static [u8] {
        &NOISE[self.index(MOST_BYTES)..][..len]
    }
}

/// Folds `value` into a hash.
pub fn mix(state: u64, value: u64) -> u64 {
    let mixed = state ^ value;
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}
