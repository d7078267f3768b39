//! A segment that is deleted and a rank that leaves, while another rank is reaching for it.
//!
//! Giving memory back is a write to all of it here, so any later access is a race.

use hydrant_core::Fault;
use hydrant_core::message::Class;
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{Backing, Listing};
use hydrant_loom::Scenario;
use hydrant_loom::model::{Reached, depth};

use crate::service::{receive, send};

/// A put that races a segment's deletion lands whole before it or fails, and touches neither the
/// freed memory nor the next segment of that id.
#[test]
fn a_put_lands_before_a_deletion_or_fails() {
    static LANDED: Reached = Reached::no();
    static FAILED: Reached = Reached::no();
    const NEXT: Listing = Listing { generation: 1, backing: Backing::Bound { address: 0, len: 2 } };
    thread_local!(static VERDICTS: std::cell::RefCell<Vec<bool>> = Default::default());
    Scenario::new(2, 2).run(|host| {
        let has_landed = if host.rank() == 0 {
            host.put(1, 0, &[4, 2]);
            let outcome = host.wait();
            assert!(matches!(outcome, Ok(()) | Err(Fault::NoSegment)));
            outcome.is_ok()
        } else {
            host.port().command(1, Command::Segment(0, None));
            host.port().command(1, Command::Segment(0, Some(NEXT)));
            assert_eq!(host.wait(), Ok(()));
            let left = host.read(0, 2);
            assert!(left == [4, 2] || left == [0, 0]);
            host.write(0, &[9, 9]);
            left == [4, 2]
        };
        if has_landed { &LANDED } else { &FAILED }.when(true);
        VERDICTS.with_borrow_mut(|verdicts| match verdicts.pop() {
            Some(other) => assert_eq!(has_landed, other, "the two ranks disagree"),
            None => verdicts.push(has_landed),
        });
    });
    LANDED.confirm();
    FAILED.confirm();
}

/// Once its close is counted, the engine never touches a rank's memory again, whatever arrives.
#[test]
fn a_closed_rank_is_left_alone() {
    static LANDED: Reached = Reached::no();
    static TOO_LATE: Reached = Reached::no();
    Scenario::new(2, 1).preemptions(depth(1, 2)).run(|host| {
        if host.rank() == 0 {
            // It may never be answered, so it is under a tag that nobody waits for.
            let put = hydrant_core::Operation::PutCopy { to: Default::default(), data: &[1] };
            let (put, commands) = (Command::Post(put), &mut host.port().end.commands);
            assert!(commands.push(1, put.encoded_len(), |out| put.encode(1, out)));
        } else {
            host.port().close();
            if host.read(0, 1) == [1] { &LANDED } else { &TOO_LATE }.when(true);
            host.write(0, &[9]);
        }
    });
    LANDED.confirm();
    TOO_LATE.confirm();
}

/// A request that was sent before a flush reaches its target, though its sender closes straight
/// after.
#[test]
fn what_a_leaver_sent_arrives() {
    Scenario::new(2, 0).preemptions(depth(1, 2)).run(|host| {
        let port = host.port();
        if port.rank() == 0 {
            assert!(send(&mut port.end, Class::Request, 1, 5));
            let tails = port.end.outgoing.each_ref().map(|ring| ring.tail());
            port.command(0, Command::Flush(tails));
            port.close();
        } else {
            assert_eq!(receive(port, Class::Request), (0, 5));
        }
    });
}
