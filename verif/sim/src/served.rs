//! A host's side of an endpoint, which heeds the engine's jams as the library does.

use std::collections::VecDeque;

use hydrant_core::collective::Report;
use hydrant_core::message::{Class, Message, max_encoded};
use hydrant_core::shared::{BODY_AT, HostEnd, Producer};
use hydrant_core::{Declined, Rank};

use crate::Stat;
use crate::driver::Turn;
use crate::letter::{Letter, Slot};

pub struct Guest<'a> {
    pub end: HostEnd<'a>,
    /// Requests whose replies are jammed, and which would hold up the others in the ring.
    aside: VecDeque<(Rank, Letter)>,
    /// The count of clearances when all of those were last seen to be jammed.
    clearances: u32,
}

pub struct RingSlot<'r, 'a>(&'r mut Producer<'a>, Rank);

impl Slot for RingSlot<'_, '_> {
    fn prepare(&mut self, message: &Message) -> Result<&mut [u8], Declined> {
        let body = self.0.prepare(message.encoded_len(BODY_AT)).ok_or(Declined::Busy)?;
        Ok(message.payload_room(body, BODY_AT))
    }

    fn send(&mut self, message: &Message) -> Result<(), Declined> {
        let len = message.encoded_len(BODY_AT);
        let fits = self.0.push(self.1, len, |out| message.encode(out, BODY_AT));
        fits.then_some(()).ok_or(Declined::Busy)
    }
}

impl<'a> Guest<'a> {
    pub fn new(end: HostEnd<'a>) -> Self {
        Self { end, aside: VecDeque::new(), clearances: 0 }
    }

    /// Where requests for `to` go, unless they are jammed.
    pub fn requests(&mut self, to: Rank) -> Option<RingSlot<'_, 'a>> {
        let ring = &mut self.end.outgoing[Class::Request as usize];
        (!self.end.jams.is_jammed(Class::Request, to)).then_some(RingSlot(ring, to))
    }

    pub fn take_report(&mut self) -> Option<Report> {
        let mut report = None;
        self.end.reports.drain(1, |_, bytes| {
            let words = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
            report = Some(Report::from_words(words).expect("the service's report"));
            true
        });
        report
    }

    /// Takes up to `most` messages, and returns how many there were.
    pub fn handle(&mut self, turn: &mut Turn, class: Class, most: usize) -> usize {
        let mut handled = if class == Class::Request { self.resume(turn, most) } else { 0 };
        let Self { end: HostEnd { outgoing, incoming, jams, .. }, aside, .. } = self;
        let mut take = |source, bytes: &[u8]| {
            let (message, _) = Message::decode(bytes, BODY_AT).expect("the service's message");
            let letter = turn.ledger.open(&message);
            if class == Class::Request && jams.is_jammed(Class::Reply, source) {
                turn.ledger.report[Stat::SetAside] += 1;
                aside.push_back((source, letter));
                return true;
            }
            run(&mut outgoing[Class::Reply as usize], turn, class, source, letter)
        };
        // A drain may stop before the ring is empty.
        while let taken @ 1.. = incoming[class as usize].drain(most - handled, &mut take) {
            handled += taken;
        }
        handled
    }

    fn resume(&mut self, turn: &mut Turn, most: usize) -> usize {
        let Self { end: HostEnd { outgoing, jams, .. }, aside, clearances } = self;
        if jams.clearances() == *clearances {
            return 0;
        }
        let (replies, mut handled, mut put_off) = (&mut outgoing[Class::Reply as usize], 0, false);
        aside.retain(|(source, letter)| {
            if jams.is_jammed(Class::Reply, *source) {
                return true;
            }
            let ran = handled < most && run(replies, turn, Class::Request, *source, letter.clone());
            (handled, put_off) = (handled + usize::from(ran), put_off || !ran);
            !ran
        });
        if !put_off {
            *clearances = jams.clearances();
        }
        handled
    }
}

/// Runs a handler, unless it might find no room for its reply.
fn run(
    replies: &mut Producer,
    turn: &mut Turn,
    class: Class,
    source: Rank,
    letter: Letter,
) -> bool {
    if class == Class::Request && !replies.has_room(max_encoded(turn.ledger.payload)) {
        turn.ledger.report[Stat::Unanswerable] += 1;
        return false;
    }
    if let Some((reply, build, spare)) = turn.handle(source, class, letter) {
        let sent = reply.send(&mut RingSlot(replies, source), build, spare);
        assert_eq!(sent, Ok(()), "a reply that `has_room` had promised room for");
    }
    true
}
