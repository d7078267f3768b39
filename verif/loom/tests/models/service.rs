//! Hosts and the real service of their engine, with all sides sleeping when they have no work.

use hydrant_core::collective::{Descriptor, Event, Kind, Name, Order, Report};
use hydrant_core::message::{Class, Message, Payload};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{BODY_AT, HostEnd};
use hydrant_core::{Address, Fault, Operation, Rank};
use hydrant_loom::engine::Port;
use hydrant_loom::model::depth;
use hydrant_loom::{Host, Scenario};

pub fn at(offset: u64) -> Address {
    Address { offset, ..Address::default() }
}

fn message(number: &[u32; 1]) -> Message<'_> {
    Message { handler: 3, args: number, payload: Payload::Medium(&[7; Scenario::MOST_BYTES]) }
}

/// Returns false if the ring is full.
pub fn send(end: &mut HostEnd, class: Class, to: Rank, number: u32) -> bool {
    let number = [number];
    let message = message(&number);
    let len = message.encoded_len(BODY_AT);
    end.outgoing[class as usize].push(to, len, |out| message.encode(out, BODY_AT))
}

/// Waits for a message that [`send`] sent, and gives its source and its number.
pub fn receive(port: &mut Port, class: Class) -> (Rank, u32) {
    let mut received = None;
    port.wait_until(|end| {
        end.incoming[class as usize].drain(usize::from(received.is_none()), |source, body| {
            let (found, _) = Message::decode(body, BODY_AT).unwrap();
            assert_eq!(found, message(&[found.args[0]]));
            received = Some((source, found.args[0]));
            true
        });
        received.is_some()
    });
    received.unwrap()
}

fn run_collective(host: &mut Host, descriptor: Descriptor) {
    let port = host.port();
    let order = Order::Start { ticket: 0, descriptor }.to_words().map(u64::to_le_bytes);
    let order = order.as_flattened();
    assert!(port.end.orders.push(0, order.len(), |out| out.copy_from_slice(order)));
    port.wait_until(|end| !end.reports.is_empty());
    let finished = Report { ticket: 0, event: Event::Finished(Name::Anonymous) };
    let taken = port.end.reports.drain(usize::MAX, |_, body| {
        assert_eq!(body, finished.to_words().map(u64::to_le_bytes).as_flattened());
        true
    });
    assert_eq!(taken, 1);
}

/// A put and a notification go from one host through the engine to another, which is woken and
/// sees the data.
#[test]
fn a_put_is_visible_with_its_notification() {
    Scenario::new(2, 2).preemptions(depth(1, 2)).run(|host| {
        if host.rank() == 0 {
            host.put(1, 0, &[4, 2]);
            host.notify(1, 3, 9);
        } else {
            assert_eq!(host.take_notice(3), 9);
            assert_eq!(host.read(0, 2), [4, 2]);
        }
    });
}

/// A get reads what the host wrote before posting it, and its result or its fault is visible once
/// it is counted.
#[test]
fn commands_finish() {
    Scenario::new(1, 1).preemptions(depth(1, 2)).run(|host| {
        host.write(0, &[42]);
        assert_eq!(host.get(0, 0, 1), Ok(vec![42]));
        assert_eq!(host.get(0, 1, 1), Err(Fault::OutOfBounds));
    });
}

/// Once a put's event has happened, its source may be written again and its target read.
#[test]
fn an_event_frees_the_source() {
    Scenario::new(1, 2).preemptions(depth(2, 3)).run(|host| {
        host.write(0, &[42]);
        host.port().command(0, Command::Post(Operation::Put { to: at(1), from: at(0), len: 1 }));
        assert_eq!(host.wait(), Ok(()));
        host.write(0, &[0]);
        assert_eq!(host.read(1, 1), [42]);
    });
}

/// A request and then a reply go out and come back whole, each in the rings of its class.
#[test]
fn messages_return() {
    Scenario::new(1, 0).preemptions(depth(1, 2)).run(|host| {
        for class in [Class::Request, Class::Reply] {
            assert!(send(&mut host.port().end, class, 0, class as u32));
            assert_eq!(receive(host.port(), class), (0, class as u32));
        }
    });
}

/// A collective reads what the host wrote before ordering it, and its result is visible with its
/// report.
#[test]
fn orders_are_reported() {
    Scenario::new(1, 2).preemptions(depth(2, 4)).run(|host| {
        host.write(0, &[42]);
        let broadcast = Descriptor::new(Kind::Broadcast);
        run_collective(host, Descriptor { len: 1, source: at(0), target: at(1), ..broadcast });
        assert_eq!(host.read(1, 1), [42]);
    });
}

/// A barrier that the engine counts ends for neither rank until both are in it, and then each sees
/// what the other wrote before.
#[test]
fn a_barrier_orders_two_hosts() {
    Scenario::new(2, 1).preemptions(depth(0, 1)).run(|host| {
        let rank = host.rank();
        host.write(0, &[1 + rank as u8]);
        run_collective(host, Descriptor::new(Kind::JobBarrier));
        assert_eq!(host.get(1 - rank, 0, 1), Ok(vec![2 - rank as u8]));
    });
}
