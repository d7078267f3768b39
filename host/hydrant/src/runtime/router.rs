//! Which way a message goes: to a neighbour's mailbox, or to the core.

use hydrant_core::Rank;
use hydrant_core::message::{Class, Message};
use hydrant_offload::Neighbourhood;

use super::Remote;

/// Everything that sends.
pub(crate) struct Router {
    pub neighbourhood: Neighbourhood,
    pub remote: Remote,
    /// By class: how many handlers every rank has, and how many messages this one has sent.
    pub handlers: [usize; 2],
    pub sent: [u64; 2],
}

impl Router {
    pub fn new(neighbourhood: Neighbourhood, remote: Remote) -> Self {
        Self { neighbourhood, remote, handlers: [0; 2], sent: [0; 2] }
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
        let sent = match self.neighbourhood.get(to) {
            Some(neighbour) => neighbour.send(class, message),
            None => self.remote.send(class, to, *message),
        };
        self.sent[class as usize] += u64::from(sent);
        sent
    }

    /// Enters the neighbours' barrier, if they are the whole job.
    #[inline(always)]
    pub fn arrive_locally(&mut self) -> bool {
        let whole_job = !self.remote.is_present();
        if whole_job {
            self.neighbourhood.arrive();
        }
        whole_job
    }
}
