//! Passive messages: a send to a rank that takes from anybody, and sleeps until then.
//!
//! They are made of a get and two notifications. The sender puts the bytes in a tray on its own
//! board and sets its offer slot at the receiver; the receiver gets them, and sets the tray's
//! receipt slot at the sender. Nothing is buffered at the receiver, and no handler runs.

use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hydrant_core::Address;
use hydrant_offload::{NOTICES, POSTBOX};

use crate::access::{Posting, Shelved};
use crate::patience::{Patience, regardless};
use crate::pointer::Place;
use crate::runtime::Runtime;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, GlobalPtr, Job, MAX_PASSIVE, NOTICE_SLOTS, Rank, Result, Transfer};

const TRAYS: usize = (POSTBOX.end - POSTBOX.start) as usize / MAX_PASSIVE;
/// The slots after the user's: a receipt for each tray, then an offer from each rank.
const RECEIPTS: u32 = NOTICE_SLOTS;
const OFFERS: u32 = RECEIPTS + TRAYS as u32;
const _: () = assert!(OFFERS + hydrant_boot::MAX_RANKS <= NOTICES as u32);
/// An offer holds the tray's number plus one, above this many bits of length.
const LENGTH_BITS: u32 = 20;

#[derive(Default)]
pub(crate) struct Postbox {
    trays: Mutex<[Tray; TRAYS]>,
    /// The messages whose receivers were lost first, each by its tray and that one's uses.
    undelivered: Mutex<Vec<(usize, u64)>>,
    /// Offers are looked at from here on, so that no sender is passed over for ever.
    next_sender: AtomicU32,
    /// Gets that a timeout left under way, by sender, and the buffer for the next such get.
    unfinished: Mutex<Unfinished>,
}

struct Unfinished {
    gets: Vec<(Rank, Shelved<u8>)>,
    spare: Vec<u8>,
}

impl Default for Unfinished {
    /// With room enough that one receiving thread never allocates.
    fn default() -> Self {
        Self { gets: Vec::with_capacity(TRAYS), spare: Vec::with_capacity(MAX_PASSIVE) }
    }
}

#[derive(Clone, Copy, Default)]
struct Tray {
    /// Whom its message is for, until that is received.
    to: Option<Rank>,
    /// How many messages it has held.
    uses: u64,
}

/// A passive message that waits for its receiver. It is received once, whatever becomes of this.
pub struct Sending<'job> {
    job: &'job Job,
    to: Rank,
    tray: usize,
    uses: u64,
}

/// A passive message that has been received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Received {
    /// The rank that sent it.
    pub source: Rank,
    /// How many bytes it had.
    pub len: usize,
}

fn tray_on(rank: Rank, tray: usize) -> GlobalPtr<u8> {
    GlobalPtr::new(Place::on_board(
        rank,
        Address::board(POSTBOX.start + (tray * MAX_PASSIVE) as u64),
    ))
}

impl Job {
    /// Sends up to [`MAX_PASSIVE`] bytes to `to`, and waits until it has [`receive`](Self::receive)d them.
    pub fn send(&self, to: Rank, bytes: &[u8]) -> Result<()> {
        self.start_send(to, bytes)?.wait()
    }

    /// Copies a passive message, to be received after this rank's earlier ones to `to`.
    ///
    /// It waits for room while one to the same rank, or 16 in all, are not yet received.
    pub fn start_send(&self, to: Rank, bytes: &[u8]) -> Result<Sending<'_>> {
        self.directory.check_rank(to)?;
        self.directory.check_present(to)?;
        if bytes.len() > MAX_PASSIVE {
            return Err(Cause::PayloadTooLarge { len: bytes.len(), most: MAX_PASSIVE }.into());
        }
        self.flush()?;
        let claim = || {
            self.with_trays(|trays| {
                let free = trays.iter().position(|tray| tray.to.is_none());
                let tray = free.filter(|_| trays.iter().all(|tray| tray.to != Some(to)))?;
                trays[tray] = Tray { to: Some(to), uses: trays[tray].uses + 1 };
                Some(Sending { job: self, to, tray, uses: trays[tray].uses })
            })
        };
        let sending = claim().map_or_else(
            || self.wait_for_room(Want::Receipt(to), Wake::Rung, || Ok((claim(), false))),
            Ok,
        )?;
        let offer = (sending.tray as u32 + 1) << LENGTH_BITS | bytes.len() as u32;
        // A late receipt would otherwise overwrite the true one.
        let shut_out = || self.with(Runtime::shut_out_the_lost);
        let offered = (self.directory.obituary.is_empty().then_some(()).map_or_else(shut_out, Ok))
            .and_then(|()| self.put(tray_on(self.rank(), sending.tray), bytes))
            .and_then(|()| self.signal(to, OFFERS + self.rank(), offer));
        if offered.is_err() {
            // As good as a receipt, and it wakes any thread that wants the tray.
            self.signal(self.rank(), RECEIPTS + sending.tray as u32, to + 1)?;
        }
        offered.map(|()| sending)
    }

    /// Sleeps until any rank has sent a passive message, and copies it to the start of `into`.
    ///
    /// # Errors
    ///
    /// The message is longer than `into`. It is then still there to be received, as after a timeout.
    /// One whose sender has died may be passed over.
    pub fn receive(&self, into: &mut [u8]) -> Result<Received> {
        loop {
            if let Some(received) = self.receive_from_any(into)? {
                return Ok(received);
            }
        }
    }

    /// Gives `None` for a message that was lost with its sender.
    fn receive_from_any(&self, into: &mut [u8]) -> Result<Option<Received>> {
        self.flush()?;
        let (source, offer) = self.take_offer().map_or_else(
            || self.wait(Want::PassiveMessage, Wake::Rung, || Ok(self.take_offer())),
            Ok,
        )?;
        let (tray, len) = (
            ((offer >> LENGTH_BITS) as usize).wrapping_sub(1) % TRAYS,
            (offer % (1 << LENGTH_BITS)) as usize,
        );
        let most = into.len();
        let fetched =
            into.get_mut(..len).ok_or_else(|| Cause::PayloadTooLarge { len, most }.into());
        if let Err(error) = fetched.and_then(|into| self.empty_tray(tray_on(source, tray), into)) {
            if error.lost_rank() == Some(source) && source != self.rank() {
                return Ok(None);
            }
            self.postbox.next_sender.store(source, Relaxed);
            self.signal(self.rank(), OFFERS + source, offer)?;
            return Err(error);
        }
        match regardless(|| self.signal(source, RECEIPTS + tray as u32, self.rank() + 1)) {
            Err(error) if error.lost_rank() != Some(source) => Err(error),
            _ => Ok(Some(Received { source, len })),
        }
    }

    /// A get that a repeat goes on with, or timeouts shorter than a round trip would never end.
    fn empty_tray(&self, tray: GlobalPtr<u8>, into: &mut [u8]) -> Result<()> {
        let unfinished = || self.postbox.unfinished.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = unfinished().gets.extract_if(.., |(source, _)| *source == tray.rank()).next();
        let is_mapped = self.directory.find(tray.place, into.len())?.is_some();
        let get = match earlier {
            Some((_, get)) => Transfer::resume(self, get),
            None if is_mapped || Patience::current().deadline.is_none() => {
                return self.get(tray, into);
            }
            None => {
                let mut buffer = std::mem::take(&mut unfinished().spare);
                buffer.resize(into.len(), 0);
                self.start_get(tray, buffer)?
            }
        };
        if let Err(error) = get.event().wait() {
            unfinished().gets.push((tray.rank(), get.shelve()));
            return Err(error);
        }
        let buffer = get.wait()?;
        into.copy_from_slice(&buffer);
        unfinished().spare = buffer;
        Ok(())
    }

    fn take_offer(&self) -> Option<(Rank, u32)> {
        let (board, next) =
            (self.directory.board(), OFFERS + self.postbox.next_sender.load(Relaxed));
        loop {
            let (slot, _) = board
                .first_set(next..OFFERS + self.ranks())
                .or_else(|| board.first_set(OFFERS..next))?;
            let offer = board.reset(slot);
            if offer != 0 {
                self.postbox.next_sender.store(slot - OFFERS + 1, Relaxed);
                return Some((slot - OFFERS, offer));
            }
        }
    }

    /// Sets one of the library's own slots, without waiting for that to arrive.
    fn signal(&self, rank: Rank, slot: u32, value: u32) -> Result<()> {
        let group = self.group()?;
        Posting::new(self, group.tag).notify(
            Place::on_board(rank, Address::board(0)),
            slot,
            value,
        )?;
        self.flush()
    }

    /// Shows the trays, with those freed whose receipts have come or whose receivers are gone.
    fn with_trays<R>(&self, look: impl FnOnce(&mut [Tray; TRAYS]) -> R) -> R {
        let (mut trays, board) = (
            self.postbox.trays.lock().unwrap_or_else(PoisonError::into_inner),
            self.directory.board(),
        );
        // A receipt comes before the news of its sender, so it is looked for after.
        let is_lost =
            trays.map(|tray| tray.to.is_some_and(|to| self.directory.obituary.fate(to).is_some()));
        while let Some((slot, _)) = board.first_set(RECEIPTS..OFFERS) {
            // It names its sender, since a lost one's can come when the tray is another's.
            let receiver = board.reset(slot).wrapping_sub(1);
            trays[(slot - RECEIPTS) as usize].to.take_if(|to| *to == receiver);
        }
        for (index, tray) in trays.iter_mut().enumerate().filter(|it| is_lost[it.0]) {
            self.undelivered().extend(tray.to.take().map(|_| (index, tray.uses)));
        }
        look(&mut trays)
    }

    fn undelivered(&self) -> MutexGuard<'_, Vec<(usize, u64)>> {
        self.postbox.undelivered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sending<'_> {
    /// Waits until it has been received.
    pub fn wait(&self) -> Result<()> {
        self.job.wait(Want::Receipt(self.to), Wake::Rung, || Ok(self.is_received()?.then_some(())))
    }

    /// Polls once, and says whether it has been received.
    pub fn test(&self) -> Result<bool> {
        self.job.poll().and_then(|()| self.is_received())
    }

    fn is_received(&self) -> Result<bool> {
        let Self { job, to, tray, uses } = *self;
        let is_over = job.with_trays(|trays| trays[tray].to.is_none() || trays[tray].uses != uses);
        if is_over && job.undelivered().contains(&(tray, uses)) {
            job.directory.check_present(to)?;
        }
        Ok(is_over)
    }
}

impl fmt::Debug for Sending<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}
