//! A queue of records of any length, from one producer to one consumer.
//!
//! A record is a stamp, a 32-bit label and a body, padded to 16 bytes. The consumer polls the next
//! stamp itself rather than an index, so a small record costs it one cache miss, and four share a
//! line. The producer zeroes the following stamp before it sets one, so an old body is never taken
//! for a record. It alone writes records; the consumer alone writes the head.
//!
//! Neither end trusts the other: a bad stamp or head stalls the ring, inside its own memory.

use super::sync::{Acquire, Relaxed, Release};
use super::{LINE, Region, Word};

/// A body starts this many bytes past a 16-byte boundary.
pub const BODY_AT: usize = 8;
const GRAIN: usize = 16;
/// The head has a line to itself, except for loom, which has to model every word.
const HEAD_BYTES: usize = if cfg!(loom) { GRAIN } else { LINE };
const CACHE_LINE: u32 = 64;
/// How far ahead a producer takes lines back from the consumer's cache.
const PREFETCH: u32 = 8 * CACHE_LINE;
/// A stamp is zero, or the body's length with one of these above it.
const RECORD: u32 = 1 << 30;
/// The rest of the memory is unused, and the next record is at its start.
const WRAP: u32 = 2 << 30;
const LENGTH: u32 = RECORD - 1;

/// The size of a ring with room for `capacity` bytes: a power of two, over twice the largest record.
pub const fn ring_bytes(capacity: usize) -> usize {
    HEAD_BYTES + capacity
}

#[inline(always)]
const fn stride(len: usize) -> usize {
    (BODY_AT + len + GRAIN - 1) & !(GRAIN - 1)
}

#[derive(Clone, Copy)]
struct Ring<'a> {
    head: &'a Word,
    records: Region<'a>,
}

impl<'a> Ring<'a> {
    fn new(mut region: Region<'a>) -> Self {
        let head = &region.cut(HEAD_BYTES).words()[0];
        let capacity = region.size();
        assert!(capacity.is_power_of_two() && (2 * GRAIN..=LENGTH as usize).contains(&capacity));
        Self { head, records: region }
    }

    /// Where a position, which counts bytes and wraps, lies in memory.
    #[inline(always)]
    fn place(&self, position: u32) -> usize {
        position as usize & (self.records.size() - GRAIN)
    }

    #[inline(always)]
    fn stamp(&self, position: u32) -> &'a Word {
        // SAFETY: a place is a multiple of 16 inside the region.
        unsafe { self.records.word(self.place(position)) }
    }

    /// Where the records from `head` on end, and how many there are.
    fn walk(&self, head: u32) -> (u32, usize) {
        let (size, mut end, mut count) = (self.records.size(), head, 0);
        while (end.wrapping_sub(head) as usize) < size {
            let (stamp, to_end) = (self.stamp(end).load(Relaxed), size - self.place(end));
            end = end.wrapping_add(match (stamp ^ RECORD) as usize {
                len if len <= to_end - BODY_AT => stride(len),
                _ if stamp == WRAP => to_end,
                _ => break,
            } as u32);
            count += usize::from(stamp != WRAP);
        }
        (end, count)
    }
}

/// For somebody who looks on: how many records a ring holds. It is a guess while the ring moves.
pub(super) fn backlog(region: Region) -> usize {
    let ring = Ring::new(region);
    ring.walk(ring.head.load(Relaxed)).1
}

/// The writing end of a ring.
pub struct Producer<'a> {
    ring: Ring<'a>,
    tail: u32,
    /// The head as last read. The consumer's cache line is left alone until this says "full".
    head: u32,
}

impl<'a> Producer<'a> {
    /// Takes over a ring of [`ring_bytes`] at `tail`, which is zero for a new one.
    ///
    /// # Safety
    ///
    /// The region is used as this ring alone, and has no other producer at the same time.
    pub unsafe fn new(region: Region<'a>, tail: u32) -> Self {
        let ring = Ring::new(region);
        Self { ring, tail, head: ring.head.load(Acquire) }
    }

    /// Where the next producer has to start.
    pub fn tail(&self) -> u32 {
        self.tail
    }

    /// Whether the consumer has done with every record.
    pub fn is_empty(&self) -> bool {
        self.ring.head.load(Acquire) == self.tail
    }

    /// Whether a body of up to `len` bytes fits now. Only a push takes that room away.
    #[inline(always)]
    pub fn has_room(&mut self, len: usize) -> bool {
        let capacity = self.ring.records.size();
        if len >= capacity {
            return false;
        }
        let to_end = capacity - self.ring.place(self.tail);
        let skipped = if stride(len) > to_end { to_end } else { 0 };
        let need = skipped + stride(len) + GRAIN;
        let fits =
            |head: u32| u64::from(self.tail.wrapping_sub(head)) + need as u64 <= capacity as u64;
        fits(self.head) || {
            let head = self.ring.head.load(Acquire);
            let fits = fits(head);
            self.head = head;
            fits
        }
    }

    /// The room for a body of `len` bytes, if it fits. A `push` of no more than that finds it as
    /// it is left.
    #[inline(always)]
    pub fn prepare(&mut self, len: usize) -> Option<&mut [u8]> {
        self.claim(len).map(|room| &mut room[4..])
    }

    /// Adds a record whose body `fill` writes. Returns false, having done nothing, if it is full.
    #[inline(always)]
    pub fn push(&mut self, label: u32, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Some(room) = self.claim(len) else { return false };
        let (label_room, body) = room.split_at_mut(4);
        label_room.copy_from_slice(&label.to_le_bytes());
        fill(body);
        self.publish(RECORD | len as u32, stride(len));
        true
    }

    /// The next record's label and body.
    #[inline(always)]
    fn claim(&mut self, len: usize) -> Option<&mut [u8]> {
        if !self.has_room(len) {
            return None;
        }
        let to_end = self.ring.records.size() - self.ring.place(self.tail);
        if stride(len) > to_end {
            self.publish(WRAP, to_end);
        }
        // SAFETY: the record ends inside the region, and the consumer has released these bytes.
        Some(unsafe { self.ring.records.bytes_mut(self.ring.place(self.tail) + 4, 4 + len) })
    }

    #[inline(always)]
    fn publish(&mut self, stamp: u32, stride: usize) {
        let next = self.tail.wrapping_add(stride as u32);
        self.ring.stamp(next).store(0, Relaxed);
        self.ring.stamp(self.tail).store(stamp, Release);
        self.tail = next;
        self.ring.records.prefetch_to_write(self.ring.place(next.wrapping_add(PREFETCH)));
    }
}

/// The reading end of a ring.
pub struct Consumer<'a> {
    ring: Ring<'a>,
    head: u32,
    /// The last drain stopped with no look behind its one record, or took several.
    may_be_behind: bool,
}

impl<'a> Consumer<'a> {
    /// Takes over a new ring of [`ring_bytes`].
    ///
    /// # Safety
    ///
    /// The region is used as this ring alone, and never has another consumer.
    pub unsafe fn new(region: Region<'a>) -> Self {
        Self { ring: Ring::new(region), head: 0, may_be_behind: false }
    }

    /// Whether there is nothing to read.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ring.stamp(self.head).load(Relaxed) == 0
    }

    /// Whether it has taken all that was written when the producer had this [`tail`](Producer::tail).
    pub fn has_reached(&self, tail: u32) -> bool {
        self.head.wrapping_sub(tail) as i32 >= 0
    }

    /// Where the next record would go, once this thread has seen all a dead producer's writes.
    pub fn end(&self) -> u32 {
        self.ring.walk(self.head).0
    }

    /// Shows `each` the label and body of up to `most` records, and returns how many it took.
    ///
    /// It stops when `each` returns false, which leaves that record in the ring. It may stop
    /// after the first, but not twice in a row.
    #[inline(always)]
    pub fn drain(&mut self, most: usize, mut each: impl FnMut(u32, &[u8]) -> bool) -> usize {
        let (ring, start) = (self.ring, self.head);
        let (mut taken, mut is_cut_short) = (0, false);
        while taken < most {
            let (stamp, place) = (ring.stamp(self.head).load(Acquire), ring.place(self.head));
            let (len, to_end) = ((stamp ^ RECORD) as usize, ring.records.size() - place);
            if len <= to_end - BODY_AT {
                // SAFETY: the record is inside the region, and ours until the head passes it.
                let (label, body) = unsafe { ring.records.bytes(place + 4, 4 + len) }.split_at(4);
                if !each(u32::from_le_bytes([label[0], label[1], label[2], label[3]]), body) {
                    break;
                }
                self.head = self.head.wrapping_add(stride(len) as u32);
                taken += 1;
                // Looking into the next cache line would hold up the answer to a lone record.
                if taken == 1 && self.head.is_multiple_of(CACHE_LINE) && !self.may_be_behind {
                    is_cut_short = true;
                    break;
                }
            } else if stamp == WRAP && place != 0 {
                self.head = self.head.wrapping_add(to_end as u32);
            } else {
                break;
            }
        }
        if taken > 0 {
            self.may_be_behind = is_cut_short || taken > 1;
        }
        if self.head != start {
            ring.head.store(self.head, Release);
        }
        taken
    }
}
