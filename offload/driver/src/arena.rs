//! A rank's shared memory: one sparse file, and where everything lies in it.
//!
//! First the barrier's words and two mailboxes, which neighbours map; then the endpoint, which only
//! the rank and its engine map; then the segments.

use std::os::fd::OwnedFd;

use hydrant_core::Rank;
use hydrant_core::shared::{
    EndpointShape, EngineEnd, HostEnd, Mailbox, MailboxShape, Outbox, Region, Word,
};

use crate::error::{SystemError, failed};
use crate::mapping::memory_file;
use crate::{Handle, Mapping};

/// The largest page size in common use.
pub const SEGMENT_ALIGN: u64 = 64 << 10;

/// The endpoint between a rank and its engine.
pub const ENDPOINT: EndpointShape =
    EndpointShape { capacity: 128 << 10, tags: 68 << 10, staging: 4 << 20 };

const MAILBOX: MailboxShape = MailboxShape { hot: 12, common: 4, capacity: 64 << 10 };
const GATE_BYTES: usize = 16 << 10;
const FRONT_BYTES: u64 = (GATE_BYTES + 2 * MAILBOX.bytes()) as u64;
const ENDPOINT_AT: u64 = FRONT_BYTES.next_multiple_of(SEGMENT_ALIGN);

/// Where an arena's first segment starts.
pub const FIRST_SEGMENT: u64 =
    (ENDPOINT_AT + ENDPOINT.bytes() as u64).next_multiple_of(SEGMENT_ALIGN);

/// A rank's own arena, or another's.
pub struct Arena {
    file: OwnedFd,
}

/// The ends that only an arena's owner has.
pub struct OwnEnds {
    /// By class of message.
    pub mailboxes: [Mailbox<'static>; 2],
    /// Present if it was asked for.
    pub endpoint: Option<HostEnd<'static>>,
}

impl Arena {
    /// Makes this rank's arena, with room for `segments` bytes that cost nothing until touched.
    pub fn create(segments: u64, with_endpoint: bool) -> Result<(Self, OwnEnds), SystemError> {
        let arena =
            Self { file: memory_file("hydrant-arena", FIRST_SEGMENT.saturating_add(segments))? };
        // SAFETY: the file is new, and this is the only call that makes these ends of it.
        let mailboxes = arena.front()?.1.map(|region| unsafe { Mailbox::new(region, MAILBOX) });
        let region = with_endpoint.then(|| arena.endpoint()).transpose()?;
        // SAFETY: as above.
        let endpoint = region.map(|region| unsafe { HostEnd::new(region, ENDPOINT) });
        Ok((arena, OwnEnds { mailboxes, endpoint }))
    }

    /// Opens the arena of a rank that is waiting for this.
    pub fn open(handle: Handle) -> Result<Self, SystemError> {
        Ok(Self { file: handle.open()? })
    }

    /// What other processes open it by.
    pub fn handle(&self) -> Handle {
        Handle::of(&self.file)
    }

    /// Maps a segment.
    pub fn segment(&self, offset: u64, len: u64) -> Result<Mapping, SystemError> {
        if offset < FIRST_SEGMENT {
            return Err(failed("map a segment")(std::io::Error::other("it overlaps the queues")));
        }
        Mapping::new(&self.file, offset, len)
    }

    /// The barrier's words, and `sender`'s ways into the mailboxes.
    pub(crate) fn visit(
        &self,
        sender: Rank,
    ) -> Result<(&'static [Word], [Outbox<'static>; 2]), SystemError> {
        let (gate, mailboxes) = self.front()?;
        // SAFETY: every process uses these parts of an arena as mailboxes of this shape.
        Ok((gate.words(), mailboxes.map(|region| unsafe { Outbox::new(region, MAILBOX, sender) })))
    }

    pub(crate) fn engine_end(&self) -> Result<EngineEnd<'static>, SystemError> {
        // SAFETY: a job's plan gives each rank one engine, which opens its endpoint once.
        unsafe { EngineEnd::open(self.endpoint()?, ENDPOINT) }
            .map_err(|error| failed("serve a rank")(std::io::Error::other(error)))
    }

    fn front(&self) -> Result<(Region<'static>, [Region<'static>; 2]), SystemError> {
        let mut front = Mapping::new(&self.file, 0, FRONT_BYTES)?.keep();
        Ok((front.cut(GATE_BYTES), [front.cut(MAILBOX.bytes()), front.cut(MAILBOX.bytes())]))
    }

    fn endpoint(&self) -> Result<Region<'static>, SystemError> {
        Ok(Mapping::new(&self.file, ENDPOINT_AT, ENDPOINT.bytes() as u64)?.keep())
    }
}
