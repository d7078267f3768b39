//! Damages a stream of frames on purpose, from a seed.

use crate::collective::{GOLDEN, mix};
use crate::link::MAX_MTU;

/// How many frames can be held back at once.
const HELD: usize = 4;
/// A held frame is overtaken by up to this many others.
const MOST_OVERTAKEN: u64 = 8;

/// The chance of each fault, in parts of 2³². The core has no floats, as some cards have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    /// The frame is dropped.
    pub loss: u32,
    /// It arrives twice, the second time late.
    pub duplicate: u32,
    /// It arrives after later ones.
    pub reorder: u32,
    /// One of its bits is flipped.
    pub corrupt: u32,
}

/// Stands between a link and a core, on the receiving side.
pub struct Injector<'a> {
    rates: Rates,
    random: u64,
    held: [Held<'a>; HELD],
    scratch: &'a mut [u8],
}

struct Held<'a> {
    bytes: &'a mut [u8],
    len: usize,
    /// How many more frames go first. Zero when nothing is held.
    wait: u64,
}

impl<'a> Injector<'a> {
    /// The storage that an injector needs.
    pub const BYTES: usize = (HELD + 1) * MAX_MTU;

    /// The same seed and frames give the same faults.
    pub fn new(rates: Rates, seed: u64, storage: &'a mut [u8; Injector::BYTES]) -> Self {
        let mut rooms = storage.chunks_exact_mut(MAX_MTU);
        let mut room = || rooms.next().unwrap_or_default();
        let held = core::array::from_fn(|_| Held { bytes: room(), len: 0, wait: 0 });
        Self { rates, random: seed, held, scratch: room() }
    }

    /// Shows `each` what becomes of `frame`, and any held frame whose turn has come.
    pub fn pass(&mut self, frame: &[u8], mut each: impl FnMut(&[u8])) {
        if self.happens(self.rates.loss) || frame.is_empty() || frame.len() > MAX_MTU {
            return;
        }
        if self.happens(self.rates.duplicate) && !self.hold(frame) {
            each(frame);
        }
        if self.happens(self.rates.corrupt) {
            let bit = (self.draw() % (8 * frame.len() as u64)) as usize;
            let damaged = &mut self.scratch[..frame.len()];
            damaged.copy_from_slice(frame);
            damaged[bit / 8] ^= 1 << (bit % 8);
            each(damaged);
        } else if !(self.happens(self.rates.reorder) && self.hold(frame)) {
            each(frame);
        }
        for held in self.held.iter_mut().filter(|held| held.wait > 0) {
            held.wait -= 1;
            if held.wait == 0 {
                each(&held.bytes[..held.len]);
            }
        }
    }

    fn hold(&mut self, frame: &[u8]) -> bool {
        let wait = 2 + self.draw() % MOST_OVERTAKEN;
        let Some(held) = self.held.iter_mut().find(|held| held.wait == 0) else { return false };
        held.bytes[..frame.len()].copy_from_slice(frame);
        (held.len, held.wait) = (frame.len(), wait);
        true
    }

    fn happens(&mut self, rate: u32) -> bool {
        rate > 0 && ((self.draw() >> 32) as u32) < rate
    }

    /// SplitMix64.
    fn draw(&mut self) -> u64 {
        let drawn = mix(0, self.random);
        self.random = self.random.wrapping_add(GOLDEN);
        drawn
    }
}
