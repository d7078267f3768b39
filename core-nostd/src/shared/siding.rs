//! Requests from an engine, with a place to set aside those that cannot be answered yet.

use zerocopy::IntoBytes;

use super::{BODY_AT, Consumer, Jams};
use crate::Rank;
use crate::message::Class;

/// A record as in a ring: its length, its source and its body, in whole grains.
type Grain = u128;
const GRAIN: usize = size_of::<Grain>();

/// The host's end of an endpoint's ring of requests.
pub struct Siding<'a, S> {
    ring: Consumer<'a>,
    jams: Jams<'a>,
    room: S,
    /// The grains at the start of the room that are in use.
    parked: usize,
    /// The jams' count when all that is parked was last found to be jammed.
    clearances: u32,
}

impl<'a, S: AsMut<[Grain]>> Siding<'a, S> {
    /// The engine stops passing on a jammed peer's requests, so each takes at most a ringful of
    /// `room`. When that is full, requests wait in the ring.
    pub fn new(ring: Consumer<'a>, jams: Jams<'a>, room: S) -> Self {
        Self { ring, jams, room, parked: 0, clearances: 0 }
    }

    /// As [`Consumer::drain`], but `each` sees no request whose sender is not taking replies.
    #[inline(always)]
    pub fn drain(&mut self, most: usize, mut each: impl FnMut(Rank, &[u8]) -> bool) -> usize {
        let clearances = self.jams.clearances();
        let revisited = if self.parked == 0 {
            self.clearances = clearances;
            0
        } else if clearances != self.clearances {
            self.revisit(clearances, &mut each)
        } else {
            0
        };
        let (jams, room, parked) = (self.jams, &mut self.room, &mut self.parked);
        let taken = self.ring.drain(most, |source, bytes| {
            if jams.is_jammed(Class::Reply, source) {
                park(room.as_mut(), parked, source, bytes)
            } else {
                each(source, bytes)
            }
        });
        revisited + taken
    }

    #[inline(never)]
    fn revisit(&mut self, clearances: u32, each: &mut dyn FnMut(Rank, &[u8]) -> bool) -> usize {
        let (mut at, mut kept, mut taken, mut all_jammed) = (0, 0, 0, true);
        let parked = &mut self.room.as_mut()[..self.parked];
        while let Some(&head) = parked.get(at) {
            let (len, source) = (head as u32 as usize, (head >> 32) as Rank);
            let end = at + (BODY_AT + len).div_ceil(GRAIN);
            let jammed = self.jams.is_jammed(Class::Reply, source);
            if !jammed && each(source, &parked[at..end].as_bytes()[BODY_AT..][..len]) {
                taken += 1;
            } else {
                all_jammed &= jammed;
                parked.copy_within(at..end, kept);
                kept += end - at;
            }
            at = end;
        }
        self.parked = kept;
        if all_jammed {
            self.clearances = clearances;
        }
        taken
    }
}

#[cold]
fn park(room: &mut [Grain], parked: &mut usize, source: Rank, bytes: &[u8]) -> bool {
    let grains = (BODY_AT + bytes.len()).div_ceil(GRAIN);
    let Some(record) = room.get_mut(*parked..*parked + grains) else { return false };
    record[0] = Grain::from(source) << 32 | bytes.len() as Grain;
    record.as_mut_bytes()[BODY_AT..][..bytes.len()].copy_from_slice(bytes);
    *parked += grains;
    true
}
