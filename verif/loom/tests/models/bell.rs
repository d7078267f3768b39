//! A consumer that sleeps when it has no work. A lost wake-up is a deadlock, which loom reports.

use hydrant_core::shared::MailboxShape;
use hydrant_loom::model::{Reached, depth, explore, together};
use hydrant_loom::{Arena, Bell, check, fill};

use crate::ring::{CAPACITY, SMALL};

/// No wake-up is lost, though a waker rings only once for each sleep.
#[test]
fn two_sleeps_on_a_ring() {
    static SLEPT_FOR_BOTH: Reached = Reached::no();
    explore(None, || {
        let (mut arena, bell) = (Arena::default(), Bell::default());
        let (mut producer, mut consumer) = arena.ring(CAPACITY);
        let (mut sleep, mut wake) = (bell.sleeper(), bell.waker());
        let mut consume = || {
            let mut slept = [false; 2];
            for label in 0..2 {
                let take = |_, body: &[u8]| {
                    check(label, SMALL, body);
                    true
                };
                while consumer.drain(1, take) == 0 {
                    slept[label as usize] |= sleep(&mut || !consumer.is_empty());
                }
            }
            SLEPT_FOR_BOTH.when(slept == [true; 2]);
        };
        together([&mut consume, &mut || {
            for label in 0..2 {
                assert!(producer.push(label, SMALL, |body| fill(label, body)));
                wake();
            }
        }]);
    });
    SLEPT_FOR_BOTH.confirm();
}

/// No wake-up is lost from two senders, whose rings the receiver was not yet polling.
#[test]
fn a_sleep_on_a_mailbox() {
    explore(depth(1, 2), || {
        let (mut arena, bell) = (Arena::default(), Bell::default());
        let shape = MailboxShape { hot: 1, common: 1, capacity: CAPACITY };
        let (mut mailbox, senders) = arena.mailbox(shape);
        let [mut a, mut b] = senders.map(|mut outbox| {
            let mut wake = bell.waker();
            move || {
                assert!(outbox.send(0, |_| ()));
                wake();
            }
        });
        let mut receive = || {
            let (mut sleep, mut taken) = (bell.sleeper(), 0);
            while taken < 2 {
                sleep(&mut || !mailbox.is_empty());
                taken += mailbox.drain(usize::MAX, |_, _| true);
            }
        };
        together([&mut receive, &mut a, &mut b]);
    });
}
