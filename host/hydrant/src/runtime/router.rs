//! Which way a message goes: to a neighbour's mailbox, or to the core.

use hydrant_core::Rank;
use hydrant_core::message::{Class, Message};
use hydrant_offload::panel::Panel;
use hydrant_offload::{Neighbour, Neighbourhood};

use super::{Goal, Remote, Tag};

/// Everything that sends.
pub(crate) struct Router {
    pub neighbourhood: Neighbourhood,
    pub remote: Remote,
    /// By class, how many handlers every rank has.
    pub handlers: [usize; 2],
    pub panel: &'static Panel,
    pub max_medium: usize,
    /// How many offloaded handlers every rank has.
    pub offloaded: usize,
}

impl Router {
    pub fn new(mut neighbourhood: Neighbourhood, remote: Remote, max_medium: usize) -> Self {
        if remote.tracer.is_some() {
            neighbourhood.slow_down();
        }
        let panel = remote.collectives.panel;
        Self { neighbourhood, remote, handlers: [0; 2], panel, max_medium, offloaded: 0 }
    }

    /// Returns false, having done nothing, if there is no room.
    #[inline(always)]
    pub fn request(&mut self, to: Rank, message: &Message) -> bool {
        self.send(Class::Request, to, message)
    }

    /// Uses the room that was reserved for it.
    #[inline(always)]
    pub fn reply(&mut self, to: Rank, message: &Message) {
        // This fails only for a request from no rank at all, which nobody is waiting to hear about.
        self.send(Class::Reply, to, message);
    }

    #[inline(always)]
    fn send(&mut self, class: Class, to: Rank, message: &Message) -> bool {
        let sent = match self.neighbourhood.quick(to) {
            Some(neighbour) => neighbour.send(class, message),
            None => {
                self.neighbourhood.shuttle_short(class, to, message)
                    || self.send_otherwise(class, to, *message)
            }
        };
        self.panel.sent[class as usize].add(sent.into());
        sent
    }

    #[inline(never)]
    fn send_otherwise(&mut self, class: Class, to: Rank, message: Message) -> bool {
        let traced = self.remote.tracer.map(|tracer| (tracer, hydrant_boot::trace::now()));
        let sent = self.neighbourhood.send(class, to, &message);
        let sent = sent.unwrap_or_else(|| self.remote.send(class, to, message));
        if let (Some((tracer, at)), true) = (traced, sent) {
            tracer.message(at, class, to, &message);
        }
        sent
    }

    /// Call after a request from a mailbox or a shuttle has been handled.
    #[inline(always)]
    pub(super) fn end_reply(&mut self, to: Rank) {
        match self.neighbourhood.get(to) {
            Some(neighbour) => neighbour.settle(Class::Reply),
            None => self.remote.push(to),
        }
    }

    /// The room for a message's payload, which stays the same until `end_draft`.
    pub fn prepare(&mut self, class: Class, to: Rank, message: &Message) -> Option<&mut [u8]> {
        match self.neighbourhood.get(to) {
            Some(neighbour) => neighbour.prepare(class, message),
            None => self.remote.prepare(class, to, message),
        }
    }

    /// Uses the room that `prepare` found.
    pub fn send_prepared(&mut self, class: Class, to: Rank, message: &Message) {
        let sent = self.send(class, to, message);
        debug_assert!(sent, "the room is kept for the draft");
    }

    pub fn end_draft(&mut self, class: Class, to: Rank) {
        match self.neighbourhood.get(to) {
            Some(neighbour) => neighbour.settle(class),
            None if class == Class::Request => self.remote.push(to),
            None => {}
        }
    }

    /// Sets a neighbour's notification with a store, unless that could overtake a write under `tag`.
    #[inline(always)]
    pub fn notify_directly(&mut self, rank: Rank, slot: u32, value: u32, tag: Tag) -> bool {
        let neighbour = self
            .neighbourhood
            .get(rank)
            .filter(|_| self.remote.tags.outcome(tag, Goal::Finished) == Some(Ok(())));
        neighbour.map(|neighbour| neighbour.notify(slot, value)).is_some()
    }
}

impl Remote {
    /// Makes sure of room for the reply to a request that has come through shared memory.
    ///
    /// The reply to a neighbour that is gone goes to the core, which throws it away.
    #[inline(always)]
    pub(super) fn reserve_reply(&mut self, to: Rank, neighbour: Option<&mut Neighbour>) -> bool {
        match neighbour {
            Some(neighbour) => neighbour.reserve_reply(),
            None => self.fate(to).is_none() || self.can_reply(to),
        }
    }
}
