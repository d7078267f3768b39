//! The way to memory that this process cannot map: a core here, or one in an engine.

use std::sync::Arc;
use std::time::Duration;

use hydrant_boot::Plan;
use hydrant_core::collective::Order;
use hydrant_core::handler::{Licence, Native};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::{HostEnd, Readings, TallyReader, Watch, Word};
use hydrant_core::{Address, Core, Counters, Fault, Pinning, Queued, Rank};
use hydrant_offload::panel::Panel;
use hydrant_offload::{
    BellPull, Extent, Extents, Inline, Kicker, Layout, Mlock, Network, Obituary, Pinner, Steps,
    TAGS,
};
use zerocopy::FromBytes;

use super::collectives::Collectives;
use super::offloaded::{Incoming, News, Offloaded};
use super::tags::Tags;
use super::workspace::IMAGE_AT;
use crate::Result;
use crate::error::{refused, setup};
use crate::witness::Tracer;

pub(crate) struct Remote {
    pub(super) placement: Placement,
    pub tags: Tags,
    pub collectives: Collectives,
    pub watch: Watch<Kicker>,
    pub tracer: Option<&'static Tracer>,
    /// Counts the times that the program has given an inline core something fresh to send.
    pub pushes: u32,
    /// This rank's segments by id, with their generations.
    own: Box<[Option<(u16, Extent)>; 256]>,
    ranks: u32,
    pub(super) pinning: Pinning,
}

/// What every placement needs of its rank.
pub(crate) struct Home<'a> {
    pub rank: Rank,
    pub plan: &'a Plan,
    /// Mapped for good.
    pub workspace: Extent,
    pub kicker: Kicker,
    pub obituary: Arc<Obituary>,
    pub panel: &'static Panel,
    pub tracer: Option<&'static Tracer>,
}

pub(super) enum Placement {
    Inline(Box<Inline>),
    Engine(Box<Offloaded>),
}

impl Remote {
    /// The board is this rank's, and is mapped for good.
    pub fn inline(
        home: Home,
        (network, steps): (Network, Steps),
        board: Extent,
        readings: Readings<'static>,
    ) -> Result<Self> {
        // SAFETY: zero is a value of an atomic. Made this way, unused tallies take no pages.
        let words: &[Word] =
            Box::leak(unsafe { Box::<[Word]>::new_zeroed_slice(2 * TAGS).assume_init() });
        // SAFETY: private addresses reach the core only through `post` and `start`, whose callers
        // promise it.
        let memory = unsafe { Extents::of_this_process(board, home.workspace) };
        let (inline, tallies) =
            Inline::new(home.rank, network, steps, memory, words, readings).map_err(setup)?;
        Ok(Self::new(home, Placement::Inline(Box::new(inline)), tallies))
    }

    /// Also returns the rings on which messages arrive.
    pub fn engine(
        home: Home,
        end: HostEnd<'static>,
        layout: Layout,
        bell: BellPull,
    ) -> (Self, Incoming) {
        let tallies = end.tallies;
        let (offloaded, incoming) = Offloaded::new(end, layout, bell);
        (Self::new(home, Placement::Engine(Box::new(offloaded)), tallies), incoming)
    }

    fn new(home: Home, placement: Placement, tallies: TallyReader<'static>) -> Self {
        let Home { rank, plan, workspace, kicker, obituary, panel, tracer } = home;
        let most_collectives = plan.limits(rank).collectives.into();
        Self {
            placement,
            tags: Tags::new(tallies, obituary),
            collectives: Collectives::new(workspace, plan.ranks(), most_collectives, panel),
            watch: Watch::new(kicker),
            tracer,
            pushes: 0,
            own: Box::new([None; _]),
            ranks: plan.ranks(),
            pinning: plan.pinning(),
        }
    }

    pub fn is_offloaded(&self) -> bool {
        matches!(self.placement, Placement::Engine(_))
    }

    /// Whether a poll is sure to find nothing.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        matches!(&self.placement, Placement::Inline(inline) if inline.is_idle())
    }

    #[inline(always)]
    pub fn core(&mut self) -> Option<&mut Core<'static>> {
        match &mut self.placement {
            Placement::Inline(inline) => Some(&mut inline.core),
            Placement::Engine(_) => None,
        }
    }

    /// Returns false, having done nothing, if there is no room or no such rank any more.
    #[inline(always)]
    pub fn send(&mut self, class: Class, to: Rank, message: Message) -> bool {
        let prepared = matches!(message.payload, Payload::Prepared(..));
        if class == Class::Request && !prepared && self.fate(to).is_some() {
            return false;
        }
        match &mut self.placement {
            Placement::Inline(inline) => {
                let queued = inline.core.send(to, class, &message);
                // A reply leaves at the end of the poll that is running its request's handler.
                if queued == Ok(Queued::Fresh) && class == Class::Request {
                    self.push(to);
                }
                queued.is_ok()
            }
            Placement::Engine(engine) => {
                to < self.ranks
                    && (class == Class::Reply || prepared || !engine.is_jammed(to))
                    && engine.send(class, to, &message)
            }
        }
    }

    pub fn prepare(&mut self, class: Class, to: Rank, message: &Message) -> Option<&mut [u8]> {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.prepare(to, class, message).ok(),
            Placement::Engine(engine) => engine.prepare(class, message),
        }
    }

    /// Whether the engine wants no more requests to `to` for now.
    pub fn is_jammed(&self, to: Rank) -> bool {
        matches!(&self.placement, Placement::Engine(engine) if engine.is_jammed(to))
    }

    #[inline(always)]
    pub fn can_reply(&mut self, to: Rank) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.can_reply(to),
            Placement::Engine(engine) => engine.can_reply(),
        }
    }

    /// Has an inline core send what is fresh. That starts timers, which a sleeper has to hear of.
    #[inline(never)]
    pub fn push(&mut self, peer: Rank) {
        if let Placement::Inline(inline) = &mut self.placement {
            inline.push(peer);
            self.pushes = self.pushes.wrapping_add(1);
            self.watch.kick();
        }
    }

    #[inline]
    pub(super) fn has_room_for_order(&mut self) -> bool {
        match &mut self.placement {
            Placement::Inline(_) => true,
            Placement::Engine(engine) => engine.has_room_for_order(),
        }
    }

    #[inline]
    pub(super) fn order(&mut self, order: &Order) {
        match &mut self.placement {
            Placement::Inline(inline) => {
                inline.order(order);
                self.pushes = self.pushes.wrapping_add(1);
                self.watch.kick();
            }
            Placement::Engine(engine) => engine.order(order),
        }
    }

    #[inline(always)]
    pub(super) fn take_news(&mut self) -> Option<News> {
        match &mut self.placement {
            Placement::Inline(inline) => inline.core.take_report().map(News::Report),
            Placement::Engine(engine) => engine.take_news(),
        }
    }

    pub(super) fn answer_chore(&mut self, buckets: u16, outcome: Result<(), Fault>) {
        if let Placement::Engine(engine) = &mut self.placement {
            engine.answer_chore(buckets, outcome);
        }
    }

    /// Lends what pins this process's memory.
    pub fn with_pinner<R>(&mut self, work: impl FnOnce(&mut dyn Pinner) -> R) -> R {
        match &mut self.placement {
            Placement::Inline(inline) => work(&mut *inline.memory.machine.0),
            Placement::Engine(_) => work(&mut Mlock),
        }
    }

    /// Puts a handler's program where the core can copy it from, and says where that is.
    pub fn show_image(&mut self, parts: [&[u8]; 2]) -> u64 {
        let image = parts.concat();
        // SAFETY: the core reads it only while it installs, and one thread at a time has it do that.
        unsafe { self.collectives.workspace.bytes(IMAGE_AT, image.len() as u64) }
            .copy_from_slice(&image);
        IMAGE_AT
    }

    /// Does what a command to install does, unless the core is an engine's.
    pub fn install_inline(
        &mut self,
        index: u8,
        licence: &[u8],
        natives: &[Native],
    ) -> Option<Result<()>> {
        let Placement::Inline(inline) = &mut self.placement else { return None };
        let licence = Licence::read_from_bytes(licence).ok();
        Some(inline.core.install(index, licence.as_ref(), natives, &inline.memory).map_err(refused))
    }

    #[cold]
    fn release_held(&mut self) {
        self.collectives.holding = false;
        self.order(&Order::Flush);
    }

    /// Sets a segment of this rank, with its generation, or clears it. An engine is told apart.
    ///
    /// # Safety
    ///
    /// The extent stays valid until it is replaced. If it `is_lasting`, it is then retired.
    pub unsafe fn set_segment(&mut self, id: u8, extent: Option<(u16, Extent)>, is_lasting: bool) {
        self.own[usize::from(id)] = extent;
        if let Placement::Inline(inline) = &mut self.placement {
            // SAFETY: the caller's promise.
            unsafe {
                inline.memory.set(id, extent);
                if is_lasting {
                    inline.memory.make_lasting(id);
                }
            }
            inline.core.review_segments();
        }
    }

    /// The segment of this rank that `at` is in, if it still exists.
    pub fn own_segment(&self, at: Address) -> Option<Extent> {
        let (generation, extent) = (*self.own.get(usize::from(at.segment))?)?;
        (generation == at.generation).then_some(extent)
    }

    /// Sends what an inline core has batched, and the collectives that wait for more.
    #[inline(always)]
    pub fn flush(&mut self) {
        if self.collectives.holding {
            self.release_held();
        }
        if let Placement::Inline(inline) = &mut self.placement {
            inline.flush();
        }
    }

    /// Returns whether anything arrived or finished. See `Inline::note_delay` for `delayed`.
    #[inline(always)]
    pub fn begin_poll(&mut self, delayed: bool) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => {
                if delayed {
                    inline.note_delay();
                }
                inline.receive()
            }
            Placement::Engine(engine) => engine.reap(&mut self.tags),
        }
    }

    /// Returns whether the poll did anything, given whether it had so far.
    #[inline(always)]
    pub fn end_poll(&mut self, moved: bool) -> bool {
        match &mut self.placement {
            Placement::Inline(inline) => return inline.transmit() | moved,
            // The engine may be waiting for the room that was just made.
            Placement::Engine(engine) if moved => engine.ring(),
            Placement::Engine(_) => {}
        }
        moved
    }

    /// How long a sleep may last, for the core's sake.
    pub fn timeout(&mut self) -> Option<Duration> {
        match &mut self.placement {
            Placement::Inline(inline) => inline.timeout(),
            Placement::Engine(_) => None,
        }
    }

    pub fn counters(&self) -> Counters {
        match &self.placement {
            Placement::Inline(inline) => inline.core.counters(),
            Placement::Engine(engine) => engine.counters(),
        }
    }
}
