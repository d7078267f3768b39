//! Two senders and a receiver. No thread waits, so every outcome of a race is followed to its end.

use hydrant_core::shared::{Mailbox, MailboxShape, Outbox};
use hydrant_loom::model::{Reached, explore, together};
use hydrant_loom::{Arena, check, fill};

use crate::ring::{CAPACITY, LARGE, SMALL};

const fn shape(hot: usize, common: usize) -> MailboxShape {
    MailboxShape { hot, common, capacity: CAPACITY }
}

/// Remembers the records that were accepted, as their sender and length.
struct Sender<'a> {
    outbox: Outbox<'a>,
    label: u32,
    sent: Vec<(u32, usize)>,
}

impl Sender<'_> {
    fn send(&mut self, len: usize) -> bool {
        self.send_with(len, || ())
    }

    /// `pause` runs when the record is begun and not yet published.
    fn send_with(&mut self, len: usize, pause: impl FnOnce()) -> bool {
        let sent = self.outbox.send(len, |body| {
            pause();
            fill(self.label, body);
        });
        self.sent.extend(sent.then_some((self.label, len)));
        sent
    }
}

struct Receiver<'a> {
    mailbox: Mailbox<'a>,
    received: Vec<(u32, usize)>,
}

impl Receiver<'_> {
    fn poll(&mut self) {
        self.poll_for(|_| true);
    }

    fn poll_for(&mut self, wanted: impl Fn(u32) -> bool) {
        self.mailbox.drain(usize::MAX, |sender, body| {
            if !wanted(sender) {
                return false;
            }
            check(sender, body.len(), body);
            self.received.push((sender, body.len()));
            true
        });
    }

    /// Every record that was accepted arrives once, and no other does.
    fn expect_all_of(mut self, senders: [Sender; 2]) {
        // A drain may stop at the end of a cache line, and these rings have one.
        self.poll();
        self.poll();
        assert!(self.mailbox.is_empty());
        let mut sent = senders.map(|sender| sender.sent).concat();
        sent.sort_unstable();
        self.received.sort_unstable();
        assert_eq!(self.received, sent);
    }
}

/// The labels are 0 and 2, so that both senders try the same one of two common rings first.
fn open(arena: &mut Arena, shape: MailboxShape) -> (Receiver<'_>, [Sender<'_>; 2]) {
    let (mailbox, [first, _, second]) = arena.mailbox(shape);
    let sender = |outbox, label| Sender { outbox, label, sent: Vec::new() };
    (Receiver { mailbox, received: Vec::new() }, [sender(first, 0), sender(second, 2)])
}

/// Of two senders that race for one hot ring, one wins and the other takes the common ring.
#[test]
fn senders_share_hot_and_common_rings() {
    explore(Some(3), || {
        let mut arena = Arena::default();
        let (mut receiver, [mut a, mut b]) = open(&mut arena, shape(1, 1));
        together([
            &mut || assert!(a.send(SMALL) && a.send(LARGE)),
            &mut || assert!(b.send(LARGE)),
            &mut || receiver.poll(),
        ]);
        receiver.expect_all_of([a, b]);
    });
}

/// The next holder of a ring starts at the last one's tail, and reuses only what has been read.
#[test]
fn a_lease_is_handed_over() {
    static BOTH_SENT: Reached = Reached::no();
    explore(Some(3), || {
        let mut arena = Arena::default();
        let (mut receiver, [mut a, mut b]) = open(&mut arena, shape(0, 1));
        // The ring is full, so whatever is sent next needs space that the receiver gives back.
        assert!(a.send(LARGE) && a.send(SMALL) && !b.send(0));
        together([&mut || _ = a.send(1), &mut || _ = b.send(2), &mut || receiver.poll()]);
        BOTH_SENT.when(a.sent.len() + b.sent.len() == 4);
        receiver.expect_all_of([a, b]);
    });
    BOTH_SENT.confirm();
}

/// An idle sender's hot ring passes to one that needs it, with its unread records intact.
#[test]
fn tidy_hands_a_hot_ring_on() {
    static TAKEN_OVER: Reached = Reached::no();
    explore(Some(3), || {
        let mut arena = Arena::default();
        let (mut receiver, [mut a, mut b]) = open(&mut arena, shape(1, 1));
        assert!(a.send(SMALL) && b.send(LARGE) && b.send(SMALL));
        let mut idle = || {
            assert!(a.send(1));
            a.outbox.tidy();
            a.outbox.tidy();
        };
        // The common ring is full and stays unread, so only the hot one can take this.
        let mut needy = || TAKEN_OVER.when(b.send(2));
        together([&mut idle, &mut needy, &mut || receiver.poll_for(|sender| sender == 0)]);
        receiver.expect_all_of([a, b]);
    });
    TAKEN_OVER.confirm();
}

/// After `reserve`, no other sender can take the room; after `settle`, another can.
#[test]
fn a_reservation_is_kept() {
    static SHUT_OUT: Reached = Reached::no();
    explore(Some(3), || {
        let mut arena = Arena::default();
        let (mut receiver, [mut a, mut b]) = open(&mut arena, shape(0, 1));
        let mut reserve = || {
            if a.outbox.reserve(LARGE) {
                assert!(a.send(LARGE - 1));
            }
        };
        together([&mut reserve, &mut || SHUT_OUT.when(!b.send(LARGE)), &mut || receiver.poll()]);
        receiver.poll();
        assert!(a.outbox.reserve(SMALL) && !b.send(SMALL));
        a.outbox.settle();
        assert!(b.send(SMALL));
        receiver.expect_all_of([a, b]);
    });
    SHUT_OUT.confirm();
}

/// A sender stops mid-record until another's record has been received. Nobody waits for it.
#[test]
fn a_stopped_sender_blocks_nobody() {
    for shape in [shape(1, 1), shape(0, 2)] {
        explore(None, move || {
            let mut arena = Arena::default();
            let (mut receiver, [mut a, mut b]) = open(&mut arena, shape);
            let resume = loom::sync::Notify::new();
            together([&mut || assert!(a.send_with(LARGE, || resume.wait())), &mut || {
                assert!(b.send(SMALL));
                receiver.poll();
                assert!(receiver.received.contains(&(2, SMALL)));
                resume.notify();
            }]);
            receiver.expect_all_of([a, b]);
        });
    }
}
