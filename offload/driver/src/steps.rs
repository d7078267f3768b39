//! The way that collectives take between the cores of ranks that share memory.

use hydrant_core::shared::{Backing, Board, Listing, Mailbox, MailboxShape, Outbox, Region};
use hydrant_core::{Address, Neighbours, Rank};

use crate::{BellPull, Handle, Loss, Mapping};

/// A ring holds several of the largest records, so that its two ends copy at the same time.
pub(crate) const SHAPE: MailboxShape = MailboxShape { hot: 12, common: 4, capacity: 128 << 10 };
/// A sender of records this large may have gone to sleep for lack of room.
const BULKY: usize = 4 << 10;
/// The most small records that one poll takes from a ring.
const LONGEST_BURST: u32 = 1024;
/// Polls between looks for a ring to give back.
const TIDY_EVERY: u32 = 256;
/// How many of a neighbour's segments stay mapped.
const MAPPED: usize = 4;

/// What a neighbour's core needs of a rank's arena. It is mapped for good.
#[derive(Clone, Copy)]
pub struct Porch {
    pub(crate) mailbox: Region<'static>,
    pub(crate) board: Board<'static>,
    pub(crate) owner: Handle,
}

struct Peer {
    outbox: Outbox<'static>,
    bell: BellPull,
    porch: Porch,
    /// The one used last comes first.
    mapped: [Option<(u8, Listing, Mapping)>; MAPPED],
}

/// One core's mailbox for steps, and its ways into those of its neighbours.
pub struct Steps {
    own: Rank,
    first: Rank,
    mailbox: Mailbox<'static>,
    peers: Vec<Peer>,
    polls: u32,
    /// How many records the next poll may take from each ring.
    burst: u32,
}

impl Steps {
    /// `neighbours` are the ranks from `first` on, `own` among them, with their cores' bells.
    /// Only the one core of `own` calls this, and once.
    pub fn new(own: Rank, first: Rank, neighbours: Vec<(Porch, BellPull)>) -> Self {
        // SAFETY: every process uses a porch as a mailbox of this shape, and a rank has one core.
        let mailbox = unsafe { Mailbox::new(neighbours[(own - first) as usize].0.mailbox, SHAPE) };
        let peer = |(porch, bell): (Porch, BellPull)| Peer {
            // SAFETY: as above.
            outbox: unsafe { Outbox::new(porch.mailbox, SHAPE, own) },
            bell,
            porch,
            mapped: [const { None }; MAPPED],
        };
        let peers = neighbours.into_iter().map(peer).collect();
        Self { own, first, mailbox, peers, polls: 0, burst: 1 }
    }

    /// Frees the rings of a core whose process is gone. One in an engine that lives frees its own.
    pub(crate) fn reclaim(&mut self, loss: Loss) {
        if loss.core_is_gone {
            // SAFETY: only that process sent as this rank. It had ended before the loss was recorded.
            unsafe { self.mailbox.reclaim(loss.rank) };
        }
    }

    pub(crate) fn release_rings(&mut self) {
        self.peers.iter_mut().for_each(|peer| peer.outbox.release());
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.mailbox.is_empty()
    }

    #[inline(always)]
    fn peer(&mut self, rank: Rank) -> Option<&mut Peer> {
        self.peers.get_mut(rank.wrapping_sub(self.first) as usize)
    }

    /// A lone record is answered before there is a look for another. But a poll takes long when
    /// many collectives run, and a backlog would then grow faster than it is taken.
    #[inline(never)]
    fn drain(&mut self, mut each: impl FnMut(Rank, &[u8])) -> usize {
        let mut taken = 0;
        for _ in 0..self.burst {
            let (records, any_bulky) = self.take_one_each(&mut each);
            taken += records;
            if records == 0 || any_bulky {
                break;
            }
        }
        self.burst = (2 * self.burst).min(LONGEST_BURST);
        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(TIDY_EVERY) {
            let index = (self.polls / TIDY_EVERY) as usize % self.peers.len();
            self.peers[index].outbox.tidy();
        }
        taken
    }

    #[inline(always)]
    fn take_one_each(&mut self, mut each: impl FnMut(Rank, &[u8])) -> (usize, bool) {
        let (mut bulky, mut count) = ([0; SHAPE.hot + SHAPE.common], 0);
        // A record from each ring, so that its room is free again at once.
        let taken = self.mailbox.drain(1, |sender, bytes| {
            each(sender, bytes);
            bulky[count] = sender;
            count += usize::from(bytes.len() >= BULKY);
            true
        });
        for &sender in &bulky[..count] {
            self.peer(sender).into_iter().for_each(|peer| peer.bell.ring());
        }
        (taken, count > 0)
    }
}

impl Peer {
    /// The mapping of the segment that `at` is in, if that exists and is not bound memory.
    fn map(&mut self, at: Address) -> Option<&Mapping> {
        let (id, Porch { board, owner, .. }) = (u8::try_from(at.segment).ok()?, self.porch);
        let listing = board.find(id).filter(|it| it.generation == at.generation)?;
        let Backing::File { descriptor, offset, len } = listing.backing else { return None };
        let is_it =
            |known: &Option<(u8, Listing, Mapping)>| known.as_ref().is_some_and(|it| it.0 == id);
        let index = self.mapped.iter().position(is_it).unwrap_or(MAPPED - 1);
        self.mapped[..=index].rotate_right(1);
        let known = &mut self.mapped[0];
        if known.as_ref().is_none_or(|it| (it.0, it.1) != (id, listing)) {
            let mapping = owner.sibling(descriptor).map(offset, len).ok()?;
            // The descriptor meant this segment only if the segment was there throughout.
            *known = (board.find(id) == Some(listing)).then_some((id, listing, mapping));
        }
        known.as_ref().map(|it| &it.2)
    }
}

impl Neighbours for Steps {
    #[inline(always)]
    fn has(&self, peer: Rank) -> bool {
        peer != self.own && (peer.wrapping_sub(self.first) as usize) < self.peers.len()
    }

    #[inline(always)]
    fn send(&mut self, peer: Rank, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        self.peer(peer).is_some_and(|peer| {
            let sent = peer.outbox.send(len, fill);
            if sent {
                peer.bell.ring();
            }
            sent
        })
    }

    #[inline(always)]
    fn receive(&mut self, each: impl FnMut(Rank, &[u8])) -> usize {
        if self.is_empty() {
            self.burst = 1;
            return 0;
        }
        self.drain(each)
    }

    fn write(&mut self, peer: Rank, to: Address, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let extent = self.peer(peer).and_then(|peer| peer.map(to)).map(Mapping::extent);
        let Some(extent) = extent.filter(|it| to.within(len as u64, it.len).is_ok()) else {
            return false;
        };
        // SAFETY: the range is mapped, and its owner has set it aside for this collective.
        fill(unsafe { std::slice::from_raw_parts_mut(extent.at(to.offset), len) });
        true
    }
}
