//! Memory that the core lends to a message, and memory that is taken back from the core.

use hydrant_core::message::{Class, Payload};
use hydrant_core::{Address, Fault, Operation, Queued};

use crate::rig::{Node, Ram, assert_idle, at, converse, message};

#[test]
fn a_prepared_message_is_fresh_if_it_is_the_first_of_its_packet() {
    let [mut node, mut peer] = Node::pair(true);
    for queued in [Queued::Fresh, Queued::Batched] {
        let longest = message(&[1], Payload::Prepared(None, 100));
        node.core.prepare(1, Class::Request, &longest).unwrap().fill(7);
        assert_eq!(node.request(message(&[1], Payload::Prepared(None, 3))), Ok(queued));
    }
    converse(&mut node, &mut peer);
    let mut handled = 0;
    peer.drain(Class::Request, |found| {
        assert_eq!(found, message(&[1], Payload::Medium(&[7; 3])));
        handled += 1;
    });
    assert_eq!(handled, 2);
}

#[test]
fn release_leaves_other_tags_and_segments_alone() {
    let [mut node, mut peer] = Node::pair(true);
    peer.ram.bytes[..8].fill(1);
    let own = Address::private;
    for (tag, into) in [(0, own(0)), (1, own(1)), (0, at(2))] {
        node.post(Operation::Get { from: at(0), into, len: 1 }, tag).unwrap();
    }
    node.post(Operation::Put { to: at(100), from: at(100), len: 1 }, 0).unwrap();
    node.post(Operation::Put { to: at(100), from: own(100), len: 1 }, 1).unwrap();
    node.core.release(0, |from, _| panic!("{from:?} was to be copied"));
    converse(&mut node, &mut peer);
    assert_eq!([0, 1].map(|tag| node.outcome(tag)), [(3, None), (2, None)]);
    let (segment, private) = node.ram.bytes.split_at(node.ram.bytes.len() / 2);
    assert_eq!((&segment[..3], &private[..3]), (&[0, 0, 1][..], &[0, 1, 0][..]));
}

#[test]
fn an_operation_fails_if_its_local_segment_goes() {
    for operation in [
        Operation::Put { to: at(0), from: at(0), len: 2000 },
        Operation::Get { from: at(0), into: at(0), len: 2000 },
    ] {
        let [mut node, mut peer] = Node::pair(true);
        node.ram.bytes.fill(1);
        node.post(operation, 0).unwrap();
        node.ram.generation = Some(1);
        converse(&mut node, &mut peer);
        assert_eq!(node.outcome(0), (1, Some(Fault::NoSegment)));
        assert!(peer.ram == Ram::new() && node.ram.bytes.iter().all(|&byte| byte == 1));
        [node, peer].iter().for_each(assert_idle);
    }
}
