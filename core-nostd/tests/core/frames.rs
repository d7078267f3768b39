//! The wire format, byte for byte, and what becomes of each kind of bad frame.

use hydrant_core::message::{Class, Payload};
use hydrant_core::{Address, Atomic, Config, Counters, Number, Operation, Strided, Verb, wire};

use crate::rig::{Node, Ram, at, config, converse, message, row};

const VERSION: usize = 4;
const FLAGS: usize = 5;
const LEN: usize = 6;
const KEY: usize = 8;
const SOURCE: usize = 16;
const TARGET: usize = 20;
const INCARNATION: usize = 24;
const REPORTS: usize = 26;
const SEQUENCE: usize = 28;
const BODY: usize = 32;

/// The first frame of a rank 0 that puts three bytes.
fn put_frame(config: Config) -> Vec<u8> {
    let mut sender = Node::new(config);
    sender.post(Operation::PutCopy { to: at(0x102), data: b"abc" }, 3).unwrap();
    sender.transmit().remove(0)
}

/// CRC32C by its definition, a bit at a time.
fn crc32c(bytes: &[u8]) -> [u8; 4] {
    let step = |crc: u32, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
    (!bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), step))).to_le_bytes()
}

fn drops(counters: Counters) -> Vec<(&'static str, u64)> {
    let Counters { malformed, corrupt, foreign, stale, duplicates, no_room, refused, .. } =
        counters;
    let names = ["malformed", "corrupt", "foreign", "stale", "duplicates", "no room", "refused"];
    let counts = [malformed, corrupt, foreign, stale, duplicates, no_room, refused];
    names.into_iter().zip(counts).filter(|&(_, count)| count > 0).collect()
}

/// Why rank 1 dropped the frame, having kept nothing of it.
#[track_caller]
fn cause(frame: &[u8], verifies: bool) -> &'static str {
    let mut node = Node::new(config(1, verifies));
    node.receive(frame);
    assert!(node.ram == Ram::new(), "a bad frame changed memory");
    assert_eq!(node.core.entries_in_use(), 0);
    let [(cause, 1)] = drops(node.core.counters())[..] else {
        panic!("not counted once: {:?}", node.core.counters())
    };
    cause
}

#[test]
#[rustfmt::skip]
fn a_put_and_its_acknowledgement_are_these_bytes() {
    let frame = put_frame(config(0, false));
    assert_eq!(crc32c(b"123456789"), 0xe306_9283_u32.to_le_bytes());
    assert_eq!(frame[..4], crc32c(&frame[4..]));
    assert_eq!(frame[4..], [
        1, 3, 51, 0,                                    // version, sequenced and urgent, length
        0xfe, 0xff, 0xff, 0xff, 0x44, 0x33, 0x22, 0x11, // key
        0, 0, 0, 0, 1, 0, 0, 0,                         // source, target
        7, 0, 0, 3, 0xfe, 0xff, 0xff, 0xff,             // incarnation, reports, lane, sequence
        1, 0, 3, 0, 3, 0, 0, 0,                         // put, segment, length, tag
        2, 1, 0, 0, 0, 0, 0, 0, b'a', b'b', b'c',       // offset, bytes
    ]);
    assert_eq!(wire::target_of(&frame), Some(1));

    let mut receiver = Node::new(config(1, false));
    receiver.receive(&frame);
    assert_eq!(receiver.transmit()[0][4..], [
        1, 0, 40, 0,
        0xfe, 0xff, 0xff, 0xff, 0x44, 0x33, 0x22, 0x11,
        1, 0, 0, 0, 0, 0, 0, 0,
        7, 0, 1, 0, 0, 0, 0, 0,
        0, 3, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,       // acknowledgement, lane, credit, next
    ]);
}

#[test]
#[rustfmt::skip]
fn messages_queries_and_pieces_are_these_bytes() {
    let [mut node, _] = Node::pair(true);
    node.ram.bytes[..2].copy_from_slice(b"hi");
    node.request(message(&[0x0403_0201], Payload::Medium(b"xyz"))).unwrap();
    node.post(Operation::Get { from: at(5), into: Address::private(0), len: 6 }, 0).unwrap();
    node.post(Operation::Put { to: at(4), from: at(0), len: 2 }, 1).unwrap();
    let frames = node.transmit();
    let [put, get, medium] = [0, 1, 2].map(|index| &frames[index][REPORTS + 1..]);
    assert_eq!(put, [
        3, 0xfe, 0xff, 0xff, 0xff,                       // lane, sequence
        9, 0, 10, 0, 1, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, // piece, segment, length, tag, offset
        2, 0, 0, 0, 0, 0, 0, 0, b'h', b'i',              // distance to the end, bytes
    ]);
    assert_eq!(get, [
        2, 0xfe, 0xff, 0xff, 0xff,
        6, 0, 8, 0, 0, 0, 1, 0, 5, 0, 0, 0, 0, 0, 0, 0,  // get, segment, length, ticket, offset
        6, 0, 0, 0, 0, 0, 0, 0,                          // bytes to read
    ]);
    assert_eq!(medium, [
        0, 0xfe, 0xff, 0xff, 0xff,
        9, 0xa1, 0x01, 0, 1, 2, 3, 4,                    // head, argument
        0, 0, 0, 0, 0, 0, 0, 0, b'x', b'y', b'z', 0,     // padding, payload
    ]);
}

#[test]
#[rustfmt::skip]
fn atomics_and_notifications_are_these_bytes() {
    let [mut node, _] = Node::pair(true);
    let word = Address { segment: 4, generation: 0x0605, offset: 8 };
    let swap = Atomic::compare_swap(Number::F64, 3, 2);
    node.post(Operation::Fetch { at: word, op: swap, into: Address::private(0) }, 0).unwrap();
    node.post(Operation::Update { at: word, op: Atomic::new(Verb::Max, Number::U32, 7) }, 1).unwrap();
    node.post(Operation::Notify { slot: 3, value: 9, guard: word }, 2).unwrap();
    let frames = node.transmit();
    assert_eq!(frames[0][FLAGS], 1 | 2 | 8);
    assert_eq!(frames[0][BODY..], [
        11, 4, 10, 0, 1, 0, 0, 0, 8, 0, 0, 0, 0, 0, 5, 6, // update, .., offset, generation
        4, 1, 7, 0, 0, 0, 0, 0, 0, 0,                     // verb, type, operand
        12, 4, 8, 0, 2, 0, 0, 0, 8, 0, 0, 0, 0, 0, 5, 6,  // notification, with its guard
        3, 0, 0, 0, 9, 0, 0, 0,                           // slot, value
    ]);
    assert_eq!(frames[1][BODY..], [
        7, 4, 18, 0, 0, 0, 1, 0, 8, 0, 0, 0, 0, 0, 5, 6,  // fetch
        9, 5, 2, 0, 0, 0, 0, 0, 0, 0,                     // verb, type, operand
        3, 0, 0, 0, 0, 0, 0, 0,                           // expected
    ]);
}

#[test]
fn strided_records_are_these_bytes() {
    let [mut node, _] = Node::pair(true);
    node.ram.bytes[..8].copy_from_slice(b"a piece!");
    let shape = Strided { first: 2, count: 1, ..row(3, -16) };
    node.post(Operation::PutStrided { to: at(64), from: at(0), shape }, 1).unwrap();
    node.post(Operation::GetStrided { from: at(64), into: at(8), shape }, 0).unwrap();
    let frames = node.transmit();
    // The piece's size, the counts, the strides and the first piece's number.
    let part = [8, 3, 1, 1, -16, 0, 0, 2].map(i64::to_le_bytes).concat();
    let (origin, count) = (64_u64.to_le_bytes(), 1_u64.to_le_bytes());
    let (scatter, gather) = ([10, 0, 72, 0, 1, 0, 0, 0], [8, 0, 72, 0, 0, 0, 1, 0]);
    assert_eq!(frames[0][BODY..], [&scatter[..], &origin, &part, b"a piece!"].concat());
    assert_eq!(frames[1][BODY..], [&gather[..], &origin, &part, &count].concat());
}

#[test]
fn an_unaligned_and_padded_frame_is_taken() {
    let padded = [&[0][..], &put_frame(config(0, false)), &[0xEE; 20]].concat();
    let mut node = Node::new(config(1, false));
    node.receive(&padded[1..]);
    assert_eq!(&node.ram.bytes[0x102..0x106], b"abc\0");
    assert_eq!(drops(node.core.counters()), []);
}

#[test]
fn each_bad_field_is_counted_by_cause() {
    for (place, value, expected) in [
        (VERSION, 2, "foreign"),
        (KEY + 7, 0, "foreign"),
        (SOURCE, 2, "foreign"),
        (TARGET, 0, "foreign"),
        (INCARNATION, 6, "stale"),
        (SEQUENCE + 3, 0x7f, "stale"),
        (SEQUENCE, 0xfd, "duplicates"),
        (LEN, 31, "malformed"),
        (LEN, 52, "malformed"),
        (REPORTS, 1, "malformed"),
        (FLAGS, 5, "malformed"),
        (BODY, 0, "malformed"),
        (BODY, 6, "malformed"),
        (BODY, 9, "malformed"),
        (BODY, 10, "malformed"),
        (BODY, 11, "malformed"),
        (BODY, 12, "malformed"),
        (BODY, 13, "malformed"),
        (BODY + 2, 4, "malformed"),
        // The put is sound, but is followed by a stray byte.
        (BODY + 2, 2, "malformed"),
        (BODY + 1, 1, "refused"),
        (BODY + 1, 254, "refused"),
        (BODY + 13, 0xff, "refused"),
        // Another generation.
        (BODY + 15, 0xff, "refused"),
    ] {
        let mut frame = put_frame(config(0, true));
        frame[place] = value;
        assert_eq!(cause(&frame, true), expected, "byte {place} set to {value}");
    }
}

#[test]
fn a_frame_cut_anywhere_is_malformed() {
    let frame = put_frame(config(0, false));
    (0..frame.len()).for_each(|len| assert_eq!(cause(&frame[..len], false), "malformed"));
}

#[test]
fn every_flipped_bit_is_caught() {
    let sound = put_frame(config(0, false));
    for bit in 0..8 * sound.len() {
        let mut frame = sound.clone();
        frame[bit / 8] ^= 1 << (bit % 8);
        let expected: &[_] = match bit / 8 {
            VERSION | KEY..SOURCE => &["foreign"],
            LEN..KEY => &["malformed", "corrupt"],
            _ => &["corrupt"],
        };
        assert!(expected.contains(&cause(&frame, false)), "bit {bit}");
    }
}

#[test]
fn a_late_duplicate_does_not_undo_a_newer_put() {
    let [mut sender, mut receiver] = Node::pair(false);
    for data in [b"abc", b"new"] {
        sender.post(Operation::PutCopy { to: at(0x102), data }, 3).unwrap();
        converse(&mut sender, &mut receiver);
    }
    receiver.receive(&put_frame(config(0, false)));
    assert_eq!(&receiver.ram.bytes[0x102..0x105], b"new");
    assert_eq!(drops(receiver.core.counters()), [("duplicates", 1)]);
}

#[test]
fn a_duplicate_behind_a_gap_is_handled_once() {
    let [mut sender, mut receiver] = Node::pair(false);
    let frames = [1, 2].map(|arg| {
        sender.request(message(&[arg], Payload::None)).unwrap();
        sender.transmit().remove(0)
    });
    let mut args = Vec::new();
    for index in [1, 1, 0, 0, 1] {
        receiver.receive(&frames[index]);
        receiver.drain(Class::Request, |message| args.push(message.args[0]));
    }
    assert_eq!(args, [2, 1]);
    assert_eq!(drops(receiver.core.counters()), [("duplicates", 3)]);
}
