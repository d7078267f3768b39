//! Real threads on small rings, so that they are often full and often empty.

use std::thread;
use std::time::{Duration, Instant};

use hydrant_core::shared::MailboxShape;
use hydrant_loom::{Arena, check, fill};

const CAPACITY: usize = 4096;
/// A test that has not finished by then fails. It takes about a second on busy cores.
const DEADLINE: Duration = Duration::from_secs(60);

/// Mostly a few bytes, and now and then up to the largest that always fits.
fn length(number: u32) -> usize {
    let noise = number.wrapping_mul(0x9e37_79b9) as usize >> 16;
    noise % if number.is_multiple_of(64) { CAPACITY / 2 - 7 } else { 57 }
}

/// Naps rather than yields: on a busy core, a yield gives a whole time slice away.
fn until(start: Instant, mut step: impl FnMut() -> bool) {
    while !(0..200).any(|_| step()) {
        assert!(start.elapsed() < DEADLINE, "stalled");
        thread::sleep(Duration::from_micros(20));
    }
}

#[test]
fn a_ring_delivers_everything_in_order() {
    const RECORDS: u32 = 200_000;
    let (mut arena, start) = (Arena::default(), Instant::now());
    let (mut producer, mut consumer) = arena.ring(CAPACITY);
    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 0..RECORDS {
                until(start, || producer.push(number, length(number), |body| fill(number, body)));
            }
        });
        let mut next = 0;
        let mut take = |label, body: &[u8]| {
            assert_eq!(label, next);
            check(next, length(next), body);
            next += 1;
            true
        };
        let mut taken = 0;
        while taken < RECORDS as usize {
            until(start, || {
                let now = consumer.drain(1 + taken % 16, &mut take);
                taken += now;
                now > 0
            });
        }
    });
    assert!(consumer.is_empty());
}

/// Records of one sender may overtake each other in different rings, so each carries its number.
#[test]
fn a_mailbox_delivers_everything_once() {
    const SENDERS: usize = 5;
    const EACH: u32 = 40_000;
    let (mut arena, start) = (Arena::default(), Instant::now());
    let shape = MailboxShape { hot: 2, common: 2, capacity: 2 * CAPACITY };
    let (mut mailbox, outboxes) = arena.mailbox::<SENDERS>(shape);
    thread::scope(|scope| {
        for (sender, mut outbox) in (0..).zip(outboxes) {
            scope.spawn(move || {
                for number in 0..EACH {
                    let seed = sender * EACH + number;
                    let write = |body: &mut [u8]| {
                        body[..4].copy_from_slice(&number.to_le_bytes());
                        fill(seed, &mut body[4..]);
                    };
                    let len = 4 + length(seed);
                    if number.is_multiple_of(3) {
                        until(start, || outbox.reserve(len));
                        assert!(outbox.send(len, write), "reserved room was taken");
                    } else {
                        until(start, || outbox.send(len, write));
                    }
                    // The second call finds the ring idle, and gives it up if others want it.
                    if number.is_multiple_of(100) {
                        outbox.tidy();
                        outbox.tidy();
                    }
                }
            });
        }
        let mut arrived = vec![false; SENDERS * EACH as usize];
        let mut missing = arrived.len();
        let mut take = |sender, body: &[u8]| {
            let (number, rest) = body.split_first_chunk().unwrap();
            let seed = sender * EACH + u32::from_le_bytes(*number);
            check(seed, length(seed), rest);
            assert!(!std::mem::replace(&mut arrived[seed as usize], true), "{seed} came twice");
            true
        };
        while missing > 0 {
            until(start, || {
                let taken = mailbox.drain(32, &mut take);
                missing -= taken;
                taken > 0
            });
        }
    });
    assert!(mailbox.is_empty());
}
