//! A rank's shared memory: one sparse file, and where everything lies in it.
//!
//! First a card's console and the panel; then the barrier's words, the shuttles and the mailboxes for messages and for steps,
//! which neighbours map; then the endpoint and the workspace, which only the rank and its engine
//! map; then the board; then the segments.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use hydrant_core::Rank;
use hydrant_core::card::{Console, Map};
use hydrant_core::message::max_encoded;
use hydrant_core::shared::{
    Board, EndpointShape, EngineEnd, HostEnd, Mailbox, MailboxShape, Outbox, Readings, Region,
    Shuttle, Word,
};

use crate::error::{SystemError, failed};
use crate::mapping::{largest_file, memory_file};
use crate::panel::{Label, Panel};
use crate::{Extent, Handle, Mapping, Porch, steps};

/// The largest page size in common use.
pub const SEGMENT_ALIGN: u64 = 64 << 10;
/// The tags of a rank's tallies.
pub const TAGS: usize = 140 << 10;
/// The bytes of an endpoint's staging space.
pub const STAGING: usize = 4 << 20;
/// The bytes of the workspace for collectives.
pub const WORKSPACE: u64 = 3 << 29;
/// The notifications on a board. Like all of an arena, they take memory only once touched.
pub const NOTICES: usize = 33 << 20;
/// The part of a board after the notifications, where passive messages wait to be fetched.
pub const POSTBOX: std::ops::Range<u64> =
    Board::bytes(NOTICES) as u64..Board::bytes(NOTICES) as u64 + (1 << 20);

pub(crate) const NAME: &str = "hydrant-arena";
/// Readers of any release look for it here.
pub(crate) const PANEL_AT: u64 = 128 << 10;
pub(crate) const FRONT_AT: u64 = PANEL_AT + SEGMENT_ALIGN;
const _: () =
    assert!(Console::BYTES as u64 <= PANEL_AT && size_of::<Panel>() as u64 <= SEGMENT_ALIGN);
const GATE_BYTES: usize = 16 << 10;
/// There is one for each later rank of a node, whose size the gate limits in the same way.
const SHUTTLE_BYTES: usize = GATE_BYTES / 4 * Shuttle::BYTES;
/// No part of an arena is used twice, so it is as long as a file can be.
const ARENA_BYTES: u64 = 1 << 62;

/// The sizes in a job's arenas, which follow from its largest message.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The most payload bytes inside a message.
    pub payload: usize,
}

impl Layout {
    pub(crate) fn mailbox(self) -> MailboxShape {
        MailboxShape {
            hot: 12,
            common: 4,
            capacity: (3 * max_encoded(self.payload)).next_power_of_two().max(64 << 10),
        }
    }

    /// The endpoint between a rank and its engine.
    pub fn endpoint(self) -> EndpointShape {
        EndpointShape { capacity: 2 * self.mailbox().capacity, tags: TAGS, staging: STAGING }
    }

    pub(crate) fn front_bytes(self) -> u64 {
        (GATE_BYTES + SHUTTLE_BYTES + 2 * self.mailbox().bytes()) as u64
    }

    pub(crate) fn cut_front(self, mut front: Region<'_>) -> Front<'_> {
        let (gate, shuttles) = (front.cut(GATE_BYTES).words(), front.cut(SHUTTLE_BYTES));
        let mailbox = self.mailbox().bytes();
        Front { gate, shuttles, mailboxes: [front.cut(mailbox), front.cut(mailbox)] }
    }

    fn steps_at(self) -> u64 {
        (FRONT_AT + self.front_bytes()).next_multiple_of(SEGMENT_ALIGN)
    }

    pub(crate) fn endpoint_at(self) -> u64 {
        (self.steps_at() + steps::SHAPE.bytes() as u64).next_multiple_of(SEGMENT_ALIGN)
    }

    fn workspace_at(self) -> u64 {
        (self.endpoint_at() + self.endpoint().bytes() as u64).next_multiple_of(SEGMENT_ALIGN)
    }

    pub(crate) fn board_at(self) -> u64 {
        self.workspace_at() + WORKSPACE
    }

    /// Where an arena's first segment starts.
    pub fn first_segment(self) -> u64 {
        (self.board_at() + POSTBOX.end).next_multiple_of(SEGMENT_ALIGN)
    }
}

/// The part of an arena that all its neighbours write to.
pub(crate) struct Front<'a> {
    pub gate: &'a [Word],
    pub shuttles: Region<'a>,
    pub mailboxes: [Region<'a>; 2],
}

/// A rank's own arena, or another's.
pub struct Arena {
    file: Arc<OwnedFd>,
    handle: Handle,
    layout: Layout,
}

/// The ends that only an arena's owner has.
pub struct OwnEnds {
    /// By class of message.
    pub mailboxes: [Mailbox<'static>; 2],
    /// Present if it was asked for.
    pub endpoint: Option<HostEnd<'static>>,
}

/// A rank's board, mapped for good.
#[derive(Clone, Copy)]
pub struct BoardView {
    /// Its list of segments and its notifications.
    pub board: Board<'static>,
    /// All of it, as the segment that it also is.
    pub extent: Extent,
    /// The rank's arena, beside which the files of its segments are.
    pub owner: Handle,
}

impl Arena {
    /// Makes this rank's arena.
    pub fn create(layout: Layout, with_endpoint: bool) -> Result<(Self, OwnEnds), SystemError> {
        let file = memory_file(NAME, ARENA_BYTES.min(largest_file()).max(layout.first_segment()))?;
        let arena = Self { handle: Handle::of(&file), file: file.into(), layout };
        // SAFETY: the file is new, and this is the only call that makes these ends of it.
        let mailboxes = arena
            .front()?
            .mailboxes
            .map(|region| unsafe { Mailbox::new(region, layout.mailbox()) });
        let region = with_endpoint.then(|| arena.endpoint()).transpose()?;
        // SAFETY: as above.
        let endpoint = region.map(|region| unsafe { HostEnd::new(region, layout.endpoint()) });
        Ok((arena, OwnEnds { mailboxes, endpoint }))
    }

    /// Opens the arena of a rank that is waiting for this.
    pub fn open(handle: Handle, layout: Layout) -> Result<Self, SystemError> {
        Ok(Self { file: handle.open()?.into(), handle, layout })
    }

    /// What other processes open it by.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub(crate) fn file(&self) -> Arc<OwnedFd> {
        self.file.clone()
    }

    pub(crate) fn board(&self) -> Result<BoardView, SystemError> {
        let mapping = Mapping::new(&self.file, self.layout.board_at(), POSTBOX.end)?;
        let extent = mapping.extent();
        Ok(BoardView {
            board: Board::new(mapping.keep().cut(POSTBOX.start as usize)),
            extent,
            owner: self.handle,
        })
    }

    /// Labels the panel, and maps it for good. Also gives where the rank's core shows itself.
    pub fn show(
        &self,
        label: Label,
        has_endpoint: bool,
    ) -> Result<(&'static Panel, Readings<'static>), SystemError> {
        let mapping = Mapping::new(&self.file, PANEL_AT, size_of::<Panel>() as u64)?;
        let panel = Panel::of(mapping.keep());
        panel.show(label, self.layout.payload, has_endpoint);
        let endpoint = has_endpoint.then(|| self.endpoint()).transpose()?;
        Ok((panel, endpoint.map_or(panel.readings(), |it| self.layout.endpoint().readings(it))))
    }

    /// Maps the workspace for good.
    pub fn workspace(&self) -> Result<Extent, SystemError> {
        let region = Mapping::new(&self.file, self.layout.workspace_at(), WORKSPACE)?.keep();
        Ok(Extent::new(region.as_ptr(), region.size()))
    }

    /// Maps the endpoint's staging space for good.
    pub(crate) fn staging(&self) -> Result<Extent, SystemError> {
        let mut endpoint = self.endpoint()?;
        endpoint.cut(endpoint.size() - STAGING);
        Ok(Extent::new(endpoint.as_ptr(), STAGING))
    }

    /// Maps a card's console for good.
    pub fn console(&self) -> Result<Console<'static>, SystemError> {
        Ok(Console::new(Mapping::new(&self.file, 0, Console::BYTES as u64)?.keep()))
    }

    /// Where a card finds its parts.
    pub(crate) fn map(&self) -> Map {
        let EndpointShape { capacity, tags, staging } = self.layout.endpoint();
        Map {
            descriptor: self.handle.descriptor.into(),
            endpoint: self.layout.endpoint_at(),
            shape: [capacity, tags, staging].map(|size| size as u64),
            workspace: [self.layout.workspace_at(), WORKSPACE],
            board: [self.layout.board_at(), POSTBOX.end],
        }
    }

    /// Maps what a neighbour's core needs.
    pub fn porch(&self) -> Result<Porch, SystemError> {
        let map = |at: u64, len: usize| Mapping::new(&self.file, at, len as u64).map(Mapping::keep);
        Ok(Porch {
            mailbox: map(self.layout.steps_at(), steps::SHAPE.bytes())?,
            board: Board::new(map(self.layout.board_at(), Board::bytes(0))?),
            owner: self.handle,
        })
    }

    /// Its front, and `sender`'s ways into the mailboxes there.
    pub(crate) fn visit(
        &self,
        sender: Rank,
    ) -> Result<(Front<'static>, [Outbox<'static>; 2]), SystemError> {
        let front = self.front()?;
        // SAFETY: every process uses these parts of an arena as mailboxes of this shape.
        let outboxes = front
            .mailboxes
            .map(|region| unsafe { Outbox::new(region, self.layout.mailbox(), sender) });
        Ok((front, outboxes))
    }

    pub(crate) fn engine_end(&self) -> Result<EngineEnd<'static>, SystemError> {
        // SAFETY: a job's plan gives each rank one engine core, which opens its endpoint once.
        unsafe { EngineEnd::open(self.endpoint()?, self.layout.endpoint()) }
            .map_err(|error| failed("serve a rank")(std::io::Error::other(error)))
    }

    fn front(&self) -> Result<Front<'static>, SystemError> {
        let front = Mapping::new(&self.file, FRONT_AT, self.layout.front_bytes())?.keep();
        Ok(self.layout.cut_front(front))
    }

    fn endpoint(&self) -> Result<Region<'static>, SystemError> {
        Ok(Mapping::new(
            &self.file,
            self.layout.endpoint_at(),
            self.layout.endpoint().bytes() as u64,
        )?
        .keep())
    }
}
