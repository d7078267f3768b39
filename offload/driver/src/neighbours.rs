//! The ranks that share memory with this one: their mailboxes, boards, bells and barrier.

use hydrant_core::Rank;
use hydrant_core::message::{Class, Message, max_encoded};
use hydrant_core::shared::{BODY_AT, Gate, Outbox};

use crate::{Arena, BellPull, BoardView, Layout, SystemError};

/// Polls between looks for a ring to give back.
const TIDY_EVERY: u64 = 256;

/// A rank whose memory this one maps.
pub struct Neighbour {
    outboxes: [Outbox<'static>; 2],
    bell: BellPull,
    largest_reply: usize,
    view: BoardView,
    is_lost: bool,
    /// It is lost, or the job is traced.
    is_slow: bool,
}

impl Neighbour {
    /// Returns false, having done nothing, if there is no room.
    #[inline(always)]
    pub fn send(&mut self, class: Class, message: &Message) -> bool {
        let len = message.encoded_len(BODY_AT);
        let sent = self.outboxes[class as usize].send(
            len,
            #[inline(always)]
            |out| message.encode(out, BODY_AT),
        );
        if sent {
            self.bell.ring();
        }
        sent
    }

    /// Makes sure that one reply of any size can be sent, until [`settle`](Self::settle).
    #[inline(always)]
    pub fn reserve_reply(&mut self) -> bool {
        self.outboxes[Class::Reply as usize].reserve(self.largest_reply)
    }

    /// The room for the payload of a message that the next `send` will finish, if there is any.
    pub fn prepare(&mut self, class: Class, message: &Message) -> Option<&mut [u8]> {
        let room = self.outboxes[class as usize].prepare(message.encoded_len(BODY_AT))?;
        Some(message.payload_room(room, BODY_AT))
    }

    /// Ends a reservation or a preparation, whether or not it was used.
    #[inline(always)]
    pub fn settle(&mut self, class: Class) {
        self.outboxes[class as usize].settle();
    }

    /// Sets one of its notifications.
    #[inline]
    pub fn notify(&mut self, slot: u32, value: u32) {
        self.view.board.notify(slot, value);
        self.bell.ring();
    }
}

/// The consecutive ranks that share memory with this one, itself among them.
pub struct Neighbourhood {
    first: Rank,
    neighbours: Vec<Neighbour>,
    gate: Gate<'static>,
}

impl Neighbourhood {
    /// `members` are the arenas and bells of the ranks from `first` on, which include `own`.
    pub fn new(
        own: Rank,
        first: Rank,
        layout: Layout,
        members: impl ExactSizeIterator<Item = Result<(Arena, BellPull), SystemError>>,
    ) -> Result<Self, SystemError> {
        let (count, mut arrivals, mut neighbours) = (members.len(), None, Vec::new());
        for member in members {
            let (arena, bell) = member?;
            let (words, outboxes) = arena.visit(own)?;
            arrivals.get_or_insert(&words[..count]);
            neighbours.push(Neighbour {
                outboxes,
                bell,
                largest_reply: max_encoded(layout.payload),
                view: arena.board()?,
                is_lost: false,
                is_slow: false,
            });
        }
        let gate = Gate::new(arrivals.unwrap_or_default(), (own - first) as usize);
        Ok(Self { first, neighbours, gate })
    }

    /// Their boards, in order of rank.
    pub fn boards(&self) -> Vec<BoardView> {
        self.neighbours.iter().map(|neighbour| neighbour.view).collect()
    }

    /// `rank`, if it is a neighbour.
    #[inline(always)]
    pub fn get(&mut self, rank: Rank) -> Option<&mut Neighbour> {
        self.neighbours.get_mut(rank.wrapping_sub(self.first) as usize).filter(|it| !it.is_lost)
    }

    /// The same, unless all sends are to take the [slow way](Self::slow_down).
    #[inline(always)]
    pub fn quick(&mut self, rank: Rank) -> Option<&mut Neighbour> {
        self.neighbours.get_mut(rank.wrapping_sub(self.first) as usize).filter(|it| !it.is_slow)
    }

    /// From now on `quick` finds nobody. Tracing thereby costs a send nothing while it is off.
    pub fn slow_down(&mut self) {
        self.neighbours.iter_mut().for_each(|neighbour| neighbour.is_slow = true);
    }

    /// Enters the neighbours' barrier.
    #[inline]
    pub fn arrive(&mut self) {
        self.gate.arrive();
    }

    /// Whether all have arrived. Nobody knows who was last, so each then wakes those who sleep.
    #[inline]
    pub fn leave_if_open(&mut self) -> bool {
        let open = self.gate.is_open();
        if open {
            self.ring_all();
        }
        open
    }

    /// Wakes those that sleep.
    #[inline]
    pub fn ring_all(&mut self) {
        self.neighbours.iter_mut().for_each(|neighbour| neighbour.bell.ring());
    }

    /// The first rank that the barrier is waiting for.
    pub fn first_missing(&mut self) -> Option<Rank> {
        self.gate.first_missing().map(|index| self.first + index as Rank)
    }

    /// From now on `rank` is not a neighbour to send to, so what is for it goes to the core.
    pub fn lose(&mut self, rank: Rank) {
        self.get(rank).into_iter().for_each(|it| (it.is_lost, it.is_slow) = (true, true));
    }

    /// Call with the number of every poll. Now and then it gives back one neighbour's idle rings.
    #[inline(always)]
    pub fn tick(&mut self, poll: u64) {
        if poll.is_multiple_of(TIDY_EVERY) {
            self.tidy(poll);
        }
    }

    #[cold]
    fn tidy(&mut self, poll: u64) {
        let index = (poll / TIDY_EVERY) as usize % self.neighbours.len();
        self.neighbours[index].outboxes.iter_mut().for_each(Outbox::tidy);
    }
}
