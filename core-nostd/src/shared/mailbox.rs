//! Many senders to one receiver, through a fixed number of rings.
//!
//! A sender leases a ring by setting its owner word to its number plus one. It keeps a hot ring while it uses it, and
//! sends with plain stores. When those are all taken, it leases a common ring for one record. No
//! ring has two writers, so a sender that stops in the middle of a record holds up that ring's
//! later senders at most, and they take another.

use super::sync::{Acquire, Relaxed, Release};
use super::{Consumer, LINE, Producer, Region, Word, ring_bytes};

const MOST_RINGS: usize = 16;

/// The layout of a mailbox, on which its receiver and senders agree.
#[derive(Clone, Copy, Debug)]
pub struct MailboxShape {
    /// Rings that senders keep.
    pub hot: usize,
    /// Rings that senders take turns at. There is one at least, and 16 at most of both kinds.
    pub common: usize,
    /// Each ring's capacity.
    pub capacity: usize,
}

/// A ring with the words that hand it from one sender to the next.
struct Seat<'a> {
    owner: &'a Word,
    tail: &'a Word,
    ring: Region<'a>,
}

impl MailboxShape {
    /// The memory that a mailbox takes.
    pub const fn bytes(&self) -> usize {
        LINE + (self.hot + self.common) * self.seat_bytes()
    }

    /// For somebody who looks on: about how many records the mailbox in `region` holds.
    pub fn backlog(&self, region: Region) -> usize {
        let opened = self.opened(region).load(Relaxed);
        let rings = (0..self.hot + self.common).filter(|index| opened & 1 << index != 0);
        rings.map(|index| super::ring::backlog(self.seat(region, index).ring)).sum()
    }

    const fn seat_bytes(&self) -> usize {
        LINE + ring_bytes(self.capacity)
    }

    /// A bit for each ring that has ever been leased. Only those are polled.
    fn opened<'a>(&self, mut region: Region<'a>) -> &'a Word {
        assert!(self.common > 0 && self.hot + self.common <= MOST_RINGS);
        &region.cut(LINE).words()[0]
    }

    fn seat<'a>(&self, mut region: Region<'a>, index: usize) -> Seat<'a> {
        region.cut(LINE + index * self.seat_bytes());
        let words = region.cut(LINE).words();
        Seat { owner: &words[0], tail: &words[1], ring: region.cut(ring_bytes(self.capacity)) }
    }
}

/// The receiving end.
pub struct Mailbox<'a> {
    opened: &'a Word,
    rings: [Option<Consumer<'a>>; MOST_RINGS],
    region: Region<'a>,
    shape: MailboxShape,
}

impl<'a> Mailbox<'a> {
    /// Takes over a new mailbox.
    ///
    /// # Safety
    ///
    /// The region is used as this mailbox alone, and never has another receiver.
    pub unsafe fn new(region: Region<'a>, shape: MailboxShape) -> Self {
        let rings = core::array::from_fn(|index| {
            // SAFETY: each ring gets the one consumer of the one receiver.
            (index < shape.hot + shape.common)
                .then(|| unsafe { Consumer::new(shape.seat(region, index).ring) })
        });
        Self { opened: shape.opened(region), rings, region, shape }
    }

    /// Frees the rings that a sender had leased. The records that it had finished stay in them.
    ///
    /// # Safety
    ///
    /// That sender never touches the mailbox again, and this thread has seen all that it wrote.
    pub unsafe fn reclaim(&mut self, sender: u32) {
        for (index, ring) in self.rings.iter().flatten().enumerate() {
            let seat = self.shape.seat(self.region, index);
            if seat.owner.load(Relaxed) == sender.wrapping_add(1) {
                seat.tail.store(ring.end(), Relaxed);
                seat.owner.swap(0, Release);
            }
        }
    }

    /// Whether there is nothing to read.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.open_rings().all(|index| self.rings[index].as_ref().is_none_or(Consumer::is_empty))
    }

    /// [`Consumer::drain`] on each ring. A record's label is its sender.
    #[inline(always)]
    pub fn drain(&mut self, most: usize, mut each: impl FnMut(u32, &[u8]) -> bool) -> usize {
        let mut taken = 0;
        for index in self.open_rings() {
            if let Some(ring) = &mut self.rings[index] {
                taken += ring.drain(most, &mut each);
            }
        }
        taken
    }

    #[inline(always)]
    fn open_rings(&self) -> impl Iterator<Item = usize> + use<> {
        let mut bits = self.opened.load(Relaxed) as u16;
        core::iter::from_fn(move || {
            let index = core::num::NonZero::new(bits)?.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(index)
        })
    }
}

/// One sender's way into a mailbox.
pub struct Outbox<'a> {
    lease: Option<Producer<'a>>,
    /// The leased ring, and whether it is a common one.
    index: usize,
    brief: bool,
    /// The tail at the last [`tidy`](Self::tidy).
    tidied_at: u32,
    sender: u32,
    region: Region<'a>,
    shape: MailboxShape,
}

impl<'a> Outbox<'a> {
    /// `sender` labels every record.
    ///
    /// # Safety
    ///
    /// The region is used as a mailbox of this shape alone.
    pub unsafe fn new(region: Region<'a>, shape: MailboxShape, sender: u32) -> Self {
        Self { lease: None, index: 0, brief: false, tidied_at: 0, sender, region, shape }
    }

    /// Makes sure that the next `send` of up to `len` bytes succeeds. If none follows, `settle`.
    #[inline(always)]
    pub fn reserve(&mut self, len: usize) -> bool {
        match &mut self.lease {
            Some(producer) => producer.has_room(len),
            None => self.find_ring(len),
        }
    }

    /// [`Producer::prepare`], with a reservation.
    #[inline]
    pub fn prepare(&mut self, len: usize) -> Option<&mut [u8]> {
        self.reserve(len);
        self.lease.as_mut()?.prepare(len)
    }

    /// Adds a record whose body `fill` writes. Returns false, having done nothing, if it is full.
    #[inline(always)]
    pub fn send(&mut self, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        if self.lease.is_none() {
            self.find_ring(len);
        }
        let sent = self.lease.as_mut().is_some_and(
            #[inline(always)]
            |producer| producer.push(self.sender, len, fill),
        );
        self.settle();
        sent
    }

    /// Gives back a common ring.
    #[inline(always)]
    pub fn settle(&mut self) {
        if self.brief {
            self.release();
        }
    }

    /// Gives back a hot ring that has lain idle since the last call, if senders are short of them.
    ///
    /// Room that was reserved goes with the ring, so do not call it between `reserve` and `send`.
    pub fn tidy(&mut self) {
        let Some(tail) = self.lease.as_ref().map(Producer::tail) else { return };
        let wanted = self.shape.opened(self.region).load(Relaxed) >> self.shape.hot != 0;
        if core::mem::replace(&mut self.tidied_at, tail) == tail && wanted {
            self.release();
        }
    }

    #[inline(never)]
    fn find_ring(&mut self, len: usize) -> bool {
        let MailboxShape { hot, common, .. } = self.shape;
        // Senders start at different common rings, so that they seldom meet.
        let first = self.sender as usize % common;
        (0..hot).chain((0..common).map(|step| hot + (first + step) % common)).any(|index| {
            let found =
                self.acquire(index) && self.lease.as_mut().is_some_and(|it| it.has_room(len));
            if !found {
                self.release();
            }
            found
        })
    }

    fn acquire(&mut self, index: usize) -> bool {
        let seat = self.shape.seat(self.region, index);
        if seat.owner.load(Relaxed) != 0
            || seat.owner.compare_exchange(0, self.sender + 1, Acquire, Relaxed).is_err()
        {
            return false;
        }
        let opened = self.shape.opened(self.region);
        if opened.load(Relaxed) & 1 << index == 0 {
            opened.fetch_or(1 << index, Relaxed);
        }
        // SAFETY: the owner word makes this the ring's only producer until `release`.
        self.lease = Some(unsafe { Producer::new(seat.ring, seat.tail.load(Relaxed)) });
        (self.index, self.brief) = (index, index >= self.shape.hot);
        true
    }

    /// Gives back whichever ring it has.
    #[inline(never)]
    pub fn release(&mut self) {
        if let Some(producer) = self.lease.take() {
            let seat = self.shape.seat(self.region, self.index);
            seat.tail.store(producer.tail(), Relaxed);
            // A swap, since other senders change this word with read-modify-writes.
            seat.owner.swap(0, Release);
        }
        self.brief = false;
    }
}
