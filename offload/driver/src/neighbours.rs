//! The ranks that share memory with this one: their mailboxes, shuttles, boards, bells and barrier.

use hydrant_core::Rank;
use hydrant_core::message::{Class, Message, Payload, max_encoded};
use hydrant_core::shared::{BODY_AT, Gate, Outbox, Parcel, Region, Shuttle};

use crate::{Arena, BellPull, BoardView, Layout, SystemError};

/// Polls between looks for a ring to give back.
const TIDY_EVERY: u64 = 256;
/// Each costs every poll a load, so only the first ranks that this one converses with get one.
const MOST_SHUTTLES: usize = 8;

/// A rank whose memory this one maps.
pub struct Neighbour {
    outboxes: [Outbox<'static>; 2],
    bell: BellPull,
    largest_reply: usize,
    view: BoardView,
    /// Those of its shuttles that lead to later ranks.
    shuttles: Region<'static>,
    is_lost: bool,
    /// It is lost, the job is traced, or it has the turn.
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
    own: Rank,
    shuttles: heapless::Vec<(Rank, Shuttle<'static>), MOST_SHUTTLES>,
    /// The shuttle to the rank that has just been heard from, whose next message may take it.
    turn: Option<(usize, Rank)>,
    is_traced: bool,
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
            let (front, outboxes) = arena.visit(own)?;
            arrivals.get_or_insert(&front.gate[..count]);
            neighbours.push(Neighbour {
                outboxes,
                bell,
                largest_reply: max_encoded(layout.payload),
                view: arena.board()?,
                shuttles: front.shuttles,
                is_lost: false,
                is_slow: false,
            });
        }
        let gate = Gate::new(arrivals.unwrap_or_default(), (own - first) as usize);
        Ok(Self {
            first,
            neighbours,
            gate,
            own,
            shuttles: heapless::Vec::new(),
            turn: None,
            is_traced: false,
        })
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

    /// The same, unless the next message to it is for [`send`](Self::send) to decide on.
    #[inline(always)]
    pub fn quick(&mut self, rank: Rank) -> Option<&mut Neighbour> {
        self.neighbours.get_mut(rank.wrapping_sub(self.first) as usize).filter(|it| !it.is_slow)
    }

    /// From now on `quick` finds nobody. Tracing thereby costs a send nothing while it is off.
    pub fn slow_down(&mut self) {
        self.is_traced = true;
        self.neighbours.iter_mut().for_each(|neighbour| neighbour.is_slow = true);
    }

    /// Sends by shuttle or by mailbox. Gives `None` if `to` is no neighbour, or else whether there was room.
    #[inline(always)]
    pub fn send(&mut self, class: Class, to: Rank, message: &Message) -> Option<bool> {
        self.get(to)?;
        Some(self.shuttle(class, to, message) || self.get(to)?.send(class, message))
    }

    /// Sends a Short by shuttle, if that can be done and the job is not traced.
    #[inline(always)]
    pub fn shuttle_short(&mut self, class: Class, to: Rank, message: &Message) -> bool {
        #[inline(never)]
        fn send(it: &mut Neighbourhood, class: Class, to: Rank, handler: u8, args: &[u32]) -> bool {
            let message = Message { handler, args, payload: Payload::None };
            !it.is_traced && it.get(to).is_some() && it.shuttle(class, to, &message)
        }
        matches!(message.payload, Payload::None)
            && self.turn.is_some()
            && send(self, class, to, message.handler, message.args)
    }

    /// Uses up the turn if `to` has it, and says whether the message went.
    #[inline(always)]
    fn shuttle(&mut self, class: Class, to: Rank, message: &Message) -> bool {
        let Some((index, _)) = self.turn.filter(|it| it.1 == to) else { return false };
        // A draft's bytes are in the mailbox.
        let sent = !matches!(message.payload, Payload::Prepared(..))
            && self.shuttles[index].1.send(
                class,
                message.encoded_len(Shuttle::BODY_AT),
                #[inline(always)]
                |out| message.encode(out, Shuttle::BODY_AT),
            );
        self.end_turn();
        if sent {
            self.neighbours[(to - self.first) as usize].bell.ring();
        }
        sent
    }

    /// Whether any shuttle has a message.
    #[inline(always)]
    pub fn has_parcels(&self) -> bool {
        self.shuttles.iter().any(|(_, shuttle)| !shuttle.is_empty())
    }

    /// The rank at the other end of each shuttle, by index.
    #[inline(always)]
    pub fn partner(&self, index: usize) -> Option<Rank> {
        self.shuttles.get(index).map(|it| it.0)
    }

    /// Takes a shuttle's message, unless it is a request for whose reply `has_room` says no.
    /// That is given the sender, if it is still a neighbour.
    #[inline(always)]
    pub fn take_parcel(
        &mut self,
        index: usize,
        parcel: &mut Parcel,
        has_room: impl FnOnce(Option<&mut Neighbour>) -> bool,
    ) -> Option<Class> {
        let (rank, shuttle) = &mut self.shuttles[index];
        let (rank, sender) = (*rank, &mut self.neighbours[(*rank - self.first) as usize]);
        let class = shuttle.take(parcel, |class| {
            class == Class::Reply || has_room(Some(sender).filter(|it| !it.is_lost))
        })?;
        self.give_turn(index, rank);
        Some(class)
    }

    /// Call after a poll that has taken just one message from the mailboxes. That looks like a
    /// conversation, which a shuttle makes quicker. A stream would only be held up by one.
    #[inline(never)]
    pub fn hear_lone(&mut self, source: Rank) {
        let known = self.shuttles.iter().position(|it| it.0 == source);
        known
            .or_else(|| self.open_shuttle(source))
            .into_iter()
            .for_each(|index| self.give_turn(index, source));
    }

    #[cold]
    fn open_shuttle(&mut self, partner: Rank) -> Option<usize> {
        if partner == self.own || self.shuttles.is_full() || self.get(partner).is_none() {
            return None;
        }
        let [earlier, later] =
            [self.own.min(partner), self.own.max(partner)].map(|it| (it - self.first) as usize);
        let mut lines = self.neighbours[earlier].shuttles;
        lines.cut(later * Shuttle::BYTES);
        // SAFETY: the line is this pair's alone, and each of the two opens its end once.
        let shuttle = unsafe { Shuttle::open(lines.cut(Shuttle::BYTES), self.own < partner) };
        self.shuttles.push((partner, shuttle)).ok().map(|()| self.shuttles.len() - 1)
    }

    #[inline(always)]
    fn give_turn(&mut self, index: usize, partner: Rank) {
        self.end_turn();
        self.turn = Some((index, partner));
        self.neighbours[(partner - self.first) as usize].is_slow = true;
    }

    /// From now on every message goes by mailbox, until a lone one has come.
    #[inline(always)]
    pub fn end_turn(&mut self) {
        if let Some((_, partner)) = self.turn.take() {
            let neighbour = &mut self.neighbours[(partner - self.first) as usize];
            neighbour.is_slow = neighbour.is_lost || self.is_traced;
        }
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
