//! On one engine, a rank that writes garbage, floods or never drains neither harms nor starves others.
//!
//! Time is counted in turns of the engine's loop, so no outcome depends on the machine's speed.

mod bench;
#[path = "../limit/mod.rs"]
mod limit;

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use hydrant_core::handler::{Licence, MAX_BUDGET};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::Region;
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Fault, Operation, Rank};
use hydrant_fuzz::Record;
use hydrant_offload::STAGING;
use zerocopy::IntoBytes;

use self::bench::{Bench, HONEST_BYTES, LAYOUT, ROGUE, SEGMENT};
use self::limit::within_a_minute;

const ROUNDS: u32 = 20;
const TAG: u32 = 2;

/// Requires every round beside the `mischief` to take at most `slowdown` times the polls of one alone.
fn assert_fair(bench: &mut Bench, slowdown: u32, mut mischief: impl FnMut(&mut Bench)) {
    let alone = Bench::new().round(&mut |_| ());
    for round in 0..ROUNDS {
        let polls = bench.round(&mut mischief);
        assert!(polls <= slowdown * alone, "round {round} took {polls} polls, and {alone} alone");
    }
}

fn fill_ring(bench: &mut Bench, record: &Record) {
    while bench.rogue().push(record) {}
}

fn request(to: Rank, len: usize) -> Record {
    let message = Message { handler: 0, args: &[], payload: Payload::Medium(&vec![9; len]) };
    Record::message(to, Class::Request, message)
}

fn drain_replies(bench: &mut Bench) {
    bench.rogue().end.incoming[Class::Reply as usize].drain(usize::MAX, |_, _| true);
}

#[test]
fn garbage_in_every_ring() {
    within_a_minute(|| {
        let (mut bench, mut dice) = (Bench::new(), Rng::with_seed(1));
        assert_fair(&mut bench, 2, |bench| {
            for ring in (0..4).cycle().take(400) {
                let mut body = vec![0; [16, 40, 50, 96, dice.usize(1..200)][dice.usize(..5)]];
                dice.fill(&mut body);
                // Past these are the commands with which a rank stops its own core.
                body[0] = dice.u8(..14);
                bench.rogue().push(&Record { ring, label: dice.u32(..4), body });
            }
        });
        let malformed = bench.hosts.map(|host| host.end.published.load().malformed);
        assert!(matches!(malformed, [0, (1000..), 0]), "{malformed:?}");
    });
}

#[test]
#[allow(unsafe_code)]
fn garbage_over_the_whole_endpoint() {
    within_a_minute(|| {
        let (mut bench, mut dice) = (Bench::new(), Rng::with_seed(1));
        let len = LAYOUT.endpoint().bytes() - STAGING;
        // SAFETY: the rest of an endpoint lies before its staging space, and is never unmapped.
        let endpoint = unsafe { Region::new(bench.rogue().end.staging.as_ptr().sub(len), len) };
        assert_fair(&mut bench, 2, |_| {
            // Every word passes for a record's stamp, so the engine goes round the rings for ever.
            let stamp = 1 << 30 | dice.u32(..100);
            endpoint.words().iter().for_each(|word| word.store(stamp, Relaxed));
        });
        assert!(bench.rogue().end.published.load().malformed > 1000);
    });
}

#[test]
fn a_flood_of_requests() {
    within_a_minute(|| {
        for (victim, len) in [(0, 0), (2, 0), (0, 8192), (2, 8192)] {
            let (mut bench, request) = (Bench::new(), request(victim, len));
            assert_fair(&mut bench, 10, |bench| {
                fill_ring(bench, &request);
                drain_replies(bench);
            });
            assert!(bench.hosts[victim as usize].handled > 100);
        }
    });
}

#[test]
fn a_flood_of_puts_and_gets() {
    within_a_minute(|| {
        let (far, own, len) = (SEGMENT.plus(HONEST_BYTES), Address::private(0), 64 << 10);
        let put = Operation::Put { to: far, from: own, len };
        let get = Operation::Get { from: far, into: own, len };
        for (victim, operation) in [(0, put), (2, put), (0, get), (2, get)] {
            let mut bench = Bench::new();
            let command = Record::command(victim, TAG, Command::Post(operation));
            assert_fair(&mut bench, 10, |bench| fill_ring(bench, &command));
            let tallies = bench.rogue().end.tallies;
            assert!(tallies.finished(TAG) > 20 && tallies.new_fault(TAG, &mut 0).is_none());
        }
    });
}

#[test]
fn a_rank_that_never_drains() {
    within_a_minute(|| {
        let mut bench = Bench::new();
        let (to_rogue, of_rogue) = (request(ROGUE, 8192), request(0, 8192));
        let mischief = |bench: &mut Bench| {
            fill_ring(bench, &of_rogue);
            let host = &mut bench.hosts[0];
            while !host.end.jams.is_jammed(Class::Request, ROGUE) && host.push(&to_rogue) {}
        };
        for _ in 0..200 {
            mischief(&mut bench);
            bench.poll();
        }
        let handled = bench.hosts[0].handled;
        assert_fair(&mut bench, 2, mischief);
        assert!(bench.hosts[0].end.jams.is_jammed(Class::Request, ROGUE));
        assert_eq!(bench.hosts[0].handled, handled, "its replies have not backed up");
    });
}

/// Gives the rogue a handler that loops until its budget is spent.
#[allow(unsafe_code)]
fn install_loop(bench: &mut Bench, budget: u32) -> Option<Fault> {
    let workspace = bench.rogue().arena.workspace().unwrap();
    // SAFETY: the workspace is mapped for good, and the engine is not running.
    unsafe { workspace.at(0).cast::<[u8; 8]>().write([0x05, 0, 0xff, 0xff, 0, 0, 0, 0]) };
    let licence = Licence { instructions: 1, budget, ..Licence::default() };
    assert!(bench.rogue().push(&Record::command(
        ROGUE,
        TAG,
        Command::Install(0, licence.as_bytes())
    )));
    bench.poll();
    assert_eq!(bench.rogue().end.tallies.finished(TAG), 1);
    bench.rogue().end.tallies.new_fault(TAG, &mut 0)
}

#[test]
fn a_budget_past_the_limit_is_refused() {
    within_a_minute(|| {
        assert_eq!(install_loop(&mut Bench::new(), MAX_BUDGET), None);
        assert_eq!(install_loop(&mut Bench::new(), MAX_BUDGET + 1), Some(Fault::TooLarge));
    });
}

#[test]
fn a_flood_of_calls_that_spend_their_budget() {
    within_a_minute(|| {
        let (mut bench, mut served) = (Bench::new(), 0);
        assert_eq!(install_loop(&mut bench, 100_000), None);
        let call = Operation::Call { handler: 0, args: &[], payload: &[], reply: None };
        let call = Record::command(ROGUE, TAG, Command::Post(call));
        assert_fair(&mut bench, 2, |bench| {
            fill_ring(bench, &call);
            let before = std::mem::replace(&mut served, bench.rogue().end.published.load().calls);
            assert!(served - before <= 1, "one poll ran {} such calls", served - before);
        });
        assert!(served > ROUNDS.into());
    });
}
