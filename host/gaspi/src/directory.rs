//! What this rank knows of other ranks' segments.
//!
//! Each rank numbers the segments that it makes. A collective creation hands every member the
//! pointer with its number. A registration only stores the number in a slot at the peer, which
//! therefore need not be listening; it looks the pointer up when it finds a number that is news.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use hydrant::{Cause, GlobalPtr, MAX_SEGMENTS, Notice, Rank};
use zerocopy::transmute;

use crate::job::{State, running};
use crate::timeout::Timeout;
use crate::{Code, Out, Status, give, lock};

/// A pointer that any thread reads with no lock.
struct Entry {
    /// Odd while the rest is being written.
    version: AtomicU32,
    /// Zero if there has never been a segment.
    serial: AtomicU32,
    words: [AtomicU64; 3],
}

/// By rank and id, this rank's own segments too. Pages of it that are never used take no memory.
pub struct Directory {
    entries: Box<[[Entry; MAX_SEGMENTS]]>,
    writer: Mutex<()>,
}

/// A peer's segment. It is `None` if the peer was gone before it could be looked up.
pub type Remote = Option<GlobalPtr<u8>>;

impl Directory {
    pub fn new(ranks: u32) -> Self {
        // SAFETY: an entry is nothing but integers.
        let entries = unsafe { Box::new_zeroed_slice(ranks as usize).assume_init() };
        Self { entries, writer: Mutex::new(()) }
    }

    /// The segment's number, and its start, which has no bytes after it if it has been deleted.
    #[inline(always)]
    pub fn get(&self, owner: Rank, id: u8) -> (u32, GlobalPtr<u8>) {
        let entry = &self.entries[owner as usize][usize::from(id)];
        loop {
            let version = entry.version.load(Acquire);
            let serial = entry.serial.load(Relaxed);
            let words = entry.words.each_ref().map(|word| word.load(Relaxed));
            fence(Acquire);
            if version.is_multiple_of(2) && entry.version.load(Relaxed) == version {
                return (serial, transmute!(words));
            }
            std::hint::spin_loop();
        }
    }

    /// Records a segment, or with `None` its deletion, unless a later one is known.
    pub fn set(&self, owner: Rank, id: u8, serial: u32, start: Option<GlobalPtr<u8>>) {
        let (_writer, entry) = (lock(&self.writer), &self.entries[owner as usize][usize::from(id)]);
        if serial < entry.serial.load(Relaxed) {
            return;
        }
        let words: [u64; 3] = start.map_or([0; 3], |start| transmute!(start));
        entry.version.fetch_add(1, Relaxed);
        fence(Release);
        entry.serial.store(serial, Relaxed);
        entry.words.iter().zip(words).for_each(|(word, value)| word.store(value, Relaxed));
        entry.version.fetch_add(1, Release);
    }
}

impl State {
    #[inline(always)]
    pub fn check_id(&self, id: u8) -> Status {
        Code::INV_SEG.unless(u32::from(id) < self.config.segment_max)
    }

    /// The start of one of this rank's segments.
    #[inline(always)]
    pub fn local(&self, id: u8) -> Result<GlobalPtr<u8>, Code> {
        self.check_id(id)?;
        let (_, start) = self.directory.get(self.job.rank(), id);
        if start.remaining() != 0 { Ok(start) } else { Err(self.why_missing(id)) }
    }

    /// The start of a segment that `peer` has made known here.
    #[inline(always)]
    pub fn remote(&self, peer: u16, id: u8) -> Result<Remote, Code> {
        self.check_id(id)?;
        let peer = self.peer(peer)?;
        let registered = self.job.peek_notice(self.slots.registration(peer, id));
        match self.directory.get(peer, id) {
            (serial, start) if serial >= registered && start.remaining() != 0 => Ok(Some(start)),
            _ => self.look_up(peer, id),
        }
    }

    #[cold]
    fn look_up(&self, peer: Rank, id: u8) -> Result<Remote, Code> {
        // A program may loop on this alone until a registration comes.
        self.job.poll()?;
        let registered = self.job.peek_notice(self.slots.registration(peer, id));
        if registered > self.directory.get(peer, id).0 {
            let start = match self.job.lookup(peer, id) {
                Ok(start) => Some(start),
                Err(error) if self.is_gone(peer, &error) => return Ok(None),
                Err(error) if *error.cause() == Cause::UnknownSegment => None,
                Err(error) => return Err(error.into()),
            };
            self.directory.set(peer, id, registered, start);
        }
        let (_, start) = self.directory.get(peer, id);
        if start.remaining() != 0 { Ok(Some(start)) } else { Err(self.why_missing(id)) }
    }

    #[cold]
    fn why_missing(&self, id: u8) -> Code {
        let was_used = self.directory.get(self.job.rank(), id).0 != 0;
        if was_used { Code::INV_SEGSIZE } else { Code::NULLPTR }
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_segment_register(id: u8, peer: u16, timeout: Timeout) -> Status {
    let state = running()?;
    state.local(id)?;
    let (own, peer) = (state.job.rank(), state.peer(peer)?);
    let value = state.directory.get(own, id).0;
    let notice = Notice { slot: state.slots.registration(own, id), value };
    let start = || {
        let group = state.job.group()?;
        state.notify(&group, peer, notice).map(|()| group)
    };
    timeout.limit(|| state.segments.registrations.carry_on((peer, notice), start, |it| it.wait()))
}

#[unsafe(no_mangle)]
extern "C" fn pgaspi_segment_size(id: u8, owner: u16, out: Out<usize>) -> Status {
    give(out, running()?.remote(owner, id)?.ok_or(Code::ERROR)?.remaining())
}
