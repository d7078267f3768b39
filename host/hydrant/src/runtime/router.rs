//! Which way a message goes: to a neighbour's mailbox, or to the core.

use hydrant_core::Rank;
use hydrant_core::message::{Class, Message};
use hydrant_offload::Neighbourhood;
use hydrant_offload::panel::Panel;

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
            None => self.send_otherwise(class, to, *message),
        };
        self.panel.sent[class as usize].add(sent.into());
        sent
    }

    #[inline(never)]
    fn send_otherwise(&mut self, class: Class, to: Rank, message: Message) -> bool {
        let Some(tracer) = self.remote.tracer else { return self.remote.send(class, to, message) };
        let at = hydrant_boot::trace::now();
        let sent = match self.neighbourhood.get(to) {
            Some(neighbour) => neighbour.send(class, &message),
            None => self.remote.send(class, to, message),
        };
        if sent {
            tracer.message(at, class, to, &message);
        }
        sent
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
