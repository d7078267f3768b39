//! Requests from an engine, with a place to set aside those that cannot be answered yet.

use hydrant_core::Rank;
use hydrant_core::message::Class;
use hydrant_core::shared::{BODY_AT, Consumer, Jams};
use zerocopy::IntoBytes;

/// The engine stops passing on a jammed peer's requests, so each sets aside a ringful at most.
const JAMMED_PEERS: usize = 4;

/// A record as in a ring: its length, its source and its body, in whole grains.
type Grain = u128;
const GRAIN: usize = size_of::<Grain>();

pub(crate) struct Siding {
    ring: Consumer<'static>,
    jams: Jams<'static>,
    parked: Vec<Grain>,
    /// The jams' count when all that is parked was last found to be jammed.
    clearances: u32,
}

impl Siding {
    pub fn new(ring: Consumer<'static>, jams: Jams<'static>, ring_bytes: usize) -> Self {
        let parked = Vec::with_capacity(JAMMED_PEERS * ring_bytes / GRAIN);
        Self { ring, jams, parked, clearances: 0 }
    }

    /// As [`Consumer::drain`], but `each` sees no request whose sender is not taking replies.
    #[inline(always)]
    pub fn drain(&mut self, most: usize, mut each: impl FnMut(Rank, &[u8]) -> bool) -> usize {
        let clearances = self.jams.clearances();
        let revisited = if self.parked.is_empty() {
            self.clearances = clearances;
            0
        } else if clearances != self.clearances {
            self.revisit(clearances, &mut each)
        } else {
            0
        };
        let (jams, parked) = (self.jams, &mut self.parked);
        let taken = self.ring.drain(most, |source, bytes| {
            if jams.is_jammed(Class::Reply, source) {
                park(parked, source, bytes)
            } else {
                each(source, bytes)
            }
        });
        revisited + taken
    }

    #[inline(never)]
    fn revisit(&mut self, clearances: u32, each: &mut dyn FnMut(Rank, &[u8]) -> bool) -> usize {
        let (mut at, mut kept, mut taken, mut all_jammed) = (0, 0, 0, true);
        while let Some(&head) = self.parked.get(at) {
            let (len, source) = (head as u32 as usize, (head >> 32) as Rank);
            let end = at + (BODY_AT + len).div_ceil(GRAIN);
            let jammed = self.jams.is_jammed(Class::Reply, source);
            if !jammed && each(source, &self.parked[at..end].as_bytes()[BODY_AT..][..len]) {
                taken += 1;
            } else {
                all_jammed &= jammed;
                self.parked.copy_within(at..end, kept);
                kept += end - at;
            }
            at = end;
        }
        self.parked.truncate(kept);
        if all_jammed {
            self.clearances = clearances;
        }
        taken
    }
}

#[cold]
fn park(parked: &mut Vec<Grain>, source: Rank, bytes: &[u8]) -> bool {
    let (at, grains) = (parked.len(), (BODY_AT + bytes.len()).div_ceil(GRAIN));
    if at + grains > parked.capacity() {
        return false;
    }
    parked.resize(at + grains, 0);
    parked[at] = Grain::from(source) << 32 | bytes.len() as Grain;
    parked[at..].as_mut_bytes()[BODY_AT..][..bytes.len()].copy_from_slice(bytes);
    true
}
