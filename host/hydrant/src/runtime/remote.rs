//! The way to ranks that share no memory with this one: a core here, or one in an engine.

use hydrant_core::message::{Class, Message};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{HostEnd, Word};
use hydrant_core::{Core, Counters, Declined, Fault, Rank};
use hydrant_offload::{BellPull, Extent, Extents, Inline, Network, Watch};

use super::offloaded::{Incoming, Offloaded};
use super::tags::{Tag, Tags};
use crate::Result;
use crate::error::{refused, setup};

pub(crate) struct Remote {
    placement: Placement,
    tags: Tags,
    ranks: u32,
}

enum Placement {
    /// Every rank is a neighbour.
    Nowhere,
    Inline(Box<Inline>),
    Engine(Box<Offloaded>),
}

impl Remote {
    pub fn nowhere() -> Self {
        Self { placement: Placement::Nowhere, tags: Tags::new(None), ranks: 0 }
    }

    pub fn inline(rank: Rank, ranks: u32, network: Network) -> Result<Self> {
        // SAFETY: zero is a value of an atomic. Made this way, unused tags take no pages.
        let words: &[Word] =
            Box::leak(unsafe { Box::<[Word]>::new_zeroed_slice(2 * Tag::COUNT).assume_init() });
        // SAFETY: private addresses reach the core through `post` alone, whose callers promise it.
        let memory = unsafe { Extents::of_this_process() };
        let (inline, tallies) = Inline::new(rank, network, memory, words).map_err(setup)?;
        Ok(Self {
            placement: Placement::Inline(Box::new(inline)),
            tags: Tags::new(Some(tallies)),
            ranks,
        })
    }

    /// Also returns the rings on which messages arrive.
    pub fn engine(ranks: u32, end: HostEnd<'static>, bell: BellPull) -> (Self, Incoming) {
        let tags = Tags::new(Some(end.tallies));
        let (offloaded, incoming) = Offloaded::new(end, bell);
        (Self { placement: Placement::Engine(Box::new(offloaded)), tags, ranks }, incoming)
    }

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !matches!(self.placement, Placement::Nowhere)
    }

    #[inline(always)]
    pub fn core(&mut self) -> Option<&mut Core<'static>> {
        match &mut self.placement {
            Placement::Inline(inline) => Some(&mut inline.core),
            _ => None,
        }
    }

    /// Returns false, having done nothing, if there is no room or no such rank.
    #[inline(never)]
    pub fn send(&mut self, class: Class, to: Rank, message: Message) -> bool {
        let message = &message;
        match &mut self.placement {
            Placement::Inline(inline) if class == Class::Request => {
                inline.request(to, message).is_ok()
            }
            // It leaves at the end of the poll that is running its request's handler.
            Placement::Inline(inline) => inline.core.send(to, class, message).is_ok(),
            Placement::Engine(engine) => to < self.ranks && engine.send(class, to, message),
            Placement::Nowhere => false,
        }
    }

    #[inline(always)]
    pub fn can_reply(&mut self, to: Rank) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.can_reply(to),
            Placement::Engine(engine) => engine.can_reply(),
            Placement::Nowhere => false,
        }
    }

    /// Posts as much of `command` as there is room for, and leaves the rest in it.
    /// Returns `None` while there is a rest.
    ///
    /// # Safety
    ///
    /// A private address in it is that of a buffer which is left alone until `tag` is done, or
    /// until this is never called into again.
    #[inline(always)]
    pub unsafe fn post(
        &mut self,
        peer: Rank,
        command: &mut Command,
        tag: Tag,
    ) -> Option<Result<()>> {
        let declined = match (&mut self.placement, &*command) {
            (Placement::Inline(inline), Command::Post(operation)) => {
                match inline.post(peer, *operation, tag.0) {
                    Ok(()) => {
                        self.tags.count_posted(tag);
                        return Some(Ok(()));
                    }
                    Err(declined) => declined,
                }
            }
            (Placement::Engine(engine), _) => {
                // SAFETY: the caller's promise.
                return unsafe { engine.post(peer, command, tag, &mut self.tags) }
                    .then_some(Ok(()));
            }
            _ => Declined::Invalid(Fault::UnknownRank),
        };
        match declined {
            Declined::Busy => None,
            Declined::Invalid(fault) => Some(Err(refused(fault))),
        }
    }

    /// Tells an inline core of a segment. Returns whether an engine has to be told instead.
    ///
    /// # Safety
    ///
    /// The extent stays mapped until it is replaced.
    pub unsafe fn set_segment(&mut self, segment: u8, extent: Option<Extent>) -> bool {
        if let Placement::Inline(inline) = &mut self.placement {
            // SAFETY: the caller's promise.
            unsafe { inline.memory.set(segment, extent) };
        }
        matches!(self.placement, Placement::Engine(_))
    }

    #[inline]
    pub fn open(&mut self) -> Result<Tag> {
        self.tags.open()
    }

    #[inline]
    pub fn is_done(&self, tag: Tag) -> bool {
        self.tags.is_done(tag)
    }

    #[inline]
    pub fn close_if_done(&mut self, tag: Tag) -> Option<Result<()>> {
        self.tags.is_done(tag).then(|| self.tags.close(tag))
    }

    /// Sends what an inline core has batched.
    #[inline(always)]
    pub fn flush(&mut self) {
        if let Placement::Inline(inline) = &mut self.placement {
            inline.flush();
        }
    }

    /// Says that the next poll does not come straight after an empty one.
    #[inline(always)]
    pub fn note_delay(&mut self) {
        if let Placement::Inline(inline) = &mut self.placement {
            inline.note_delay();
        }
    }

    /// Returns whether anything arrived or finished.
    #[inline(always)]
    pub fn begin_poll(&mut self) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => inline.receive(),
            Placement::Engine(engine) => engine.reap(&mut self.tags),
            Placement::Nowhere => false,
        }
    }

    /// Returns whether the poll did anything, given whether it had so far.
    #[inline(always)]
    pub fn end_poll(&mut self, moved: bool) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => return inline.transmit() | moved,
            // The engine may be waiting for the room that was just made.
            Placement::Engine(engine) if moved => engine.ring(),
            _ => {}
        }
        moved
    }

    pub fn watch(&mut self) -> Watch<'_> {
        match &mut self.placement {
            Placement::Inline(inline) => inline.watch(),
            _ => Watch::default(),
        }
    }

    pub fn counters(&self) -> Counters {
        match &self.placement {
            Placement::Inline(inline) => inline.core.counters(),
            Placement::Engine(engine) => engine.counters(),
            Placement::Nowhere => Counters::default(),
        }
    }
}
