//! The XDP program, which takes a process's own packets and leaves the interface to the kernel.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use super::filter::{CHECKSUM, DESTINATION, DESTINATION_PORT, PROTOCOL, PSEUDO_HEADER};
use super::{EthernetError, sys};
use crate::error::failed;
use hydrant_core::ethernet::{ETHERTYPE_IPV4, HEADERS, IPV4_PLAIN, PROTOCOL_UDP};

const LOAD_WORD: u8 = 0x61;
const LOAD_HALF: u8 = 0x69;
const LOAD_BYTE: u8 = 0x71;
const LOAD_WIDE: u8 = 0x18;
const SET: u8 = 0xb7;
const COPY: u8 = 0xbf;
const ADD: u8 = 0x07;
const ADD_REGISTER: u8 = 0x0f;
const SUBTRACT_REGISTER: u8 = 0x1f;
const MODULO: u8 = 0x97;
const FROM_BIG_ENDIAN: u8 = 0xdc;
const JUMP: u8 = 0x05;
const IF_ABOVE_REGISTER: u8 = 0x2d;
/// These two compare 32 bits.
const IF_EQUAL: u8 = 0x16;
const IF_NOT_EQUAL: u8 = 0x56;
const CALL: u8 = 0x85;
const EXIT: u8 = 0x95;

const RESULT: u8 = 0;
const CONTEXT: u8 = 1;
const PACKET: u8 = 2;
const SUM: u8 = 3;
const VALUE: u8 = 4;

/// Offsets in the context, and in the packet.
const START: i16 = 0;
const END: i16 = 4;
const QUEUE: i16 = 16;
const ETHERTYPE: i32 = -2;
const IP: i32 = 14;

const XDP_PASS: i32 = 2;
const REDIRECT_MAP: i32 = 51;
/// As a wide load's source, it says that the value is a map's descriptor.
const MAP: u8 = 1;

#[derive(Default)]
struct Program {
    code: Vec<[u8; 8]>,
    /// The jumps to the end that passes a packet on.
    passes: Vec<usize>,
}

impl Program {
    fn step(&mut self, code: u8, to: u8, from: u8, offset: i16, value: i32) -> &mut Self {
        let registers =
            if cfg!(target_endian = "little") { from << 4 | to } else { to << 4 | from };
        let ([o0, o1], [v0, v1, v2, v3]) = (offset.to_ne_bytes(), value.to_ne_bytes());
        self.code.push([code, registers, o0, o1, v0, v1, v2, v3]);
        self
    }

    /// `offset` is from the start of the IP header.
    fn field(&mut self, load: u8, offset: i32) -> &mut Self {
        self.step(load, VALUE, PACKET, (IP + offset) as i16, 0);
        match load {
            LOAD_BYTE => self,
            _ => self.step(FROM_BIG_ENDIAN, VALUE, 0, 0, if load == LOAD_HALF { 16 } else { 32 }),
        }
    }

    fn pass(&mut self, jump: u8, left: u8, right: u8, value: i32) -> &mut Self {
        self.passes.push(self.code.len());
        self.step(jump, left, right, 0, value)
    }

    fn require(&mut self, value: impl Into<u32>) -> &mut Self {
        self.pass(IF_NOT_EQUAL, VALUE, 0, value.into() as i32)
    }
}

/// Takes what [`for_port`](super::filter::for_port) does, except ARP, which the kernel needs too.
/// `map` has the socket of each queue.
pub(super) fn program(
    map: BorrowedFd<'_>,
    address: Ipv4Addr,
    ports: &[u16],
    kernel_has_address: bool,
) -> Vec<[u8; 8]> {
    let mut it = Program::default();
    it.step(LOAD_WORD, PACKET, CONTEXT, START, 0).step(LOAD_WORD, SUM, CONTEXT, END, 0);
    it.step(COPY, VALUE, PACKET, 0, 0).step(ADD, VALUE, 0, 0, HEADERS as i32);
    it.pass(IF_ABOVE_REGISTER, VALUE, SUM, 0);
    it.field(LOAD_HALF, ETHERTYPE).require(ETHERTYPE_IPV4);
    it.field(LOAD_BYTE, 0).require(IPV4_PLAIN);
    it.field(LOAD_BYTE, PROTOCOL).require(PROTOCOL_UDP);
    it.field(LOAD_WORD, DESTINATION).require(address.to_bits());
    if kernel_has_address {
        it.step(SET, SUM, 0, 0, 0xffff + i32::from(PROTOCOL_UDP));
        for offset in PSEUDO_HEADER {
            it.field(LOAD_HALF, offset).step(ADD_REGISTER, SUM, VALUE, 0, 0);
        }
        it.field(LOAD_HALF, CHECKSUM).step(SUBTRACT_REGISTER, SUM, VALUE, 0, 0);
        it.step(MODULO, SUM, 0, 0, 0xffff).pass(IF_EQUAL, SUM, 0, 0);
    }
    it.field(LOAD_HALF, DESTINATION_PORT);
    for (done, &port) in ports.iter().enumerate() {
        it.step(IF_EQUAL, VALUE, 0, (ports.len() - done) as i16, port.into());
    }
    it.pass(JUMP, 0, 0, 0);
    // The arguments: the map, the queue, and what to do if that has no socket.
    it.step(LOAD_WORD, 2, CONTEXT, QUEUE, 0).step(SET, 3, 0, 0, XDP_PASS);
    it.step(LOAD_WIDE, 1, MAP, 0, map.as_raw_fd()).step(0, 0, 0, 0, 0);
    it.step(CALL, 0, 0, 0, REDIRECT_MAP).step(EXIT, 0, 0, 0, 0);
    for &at in &it.passes {
        let distance = (it.code.len() - at - 1) as i16;
        it.code[at][2..4].copy_from_slice(&distance.to_ne_bytes());
    }
    it.step(SET, RESULT, 0, 0, XDP_PASS).step(EXIT, 0, 0, 0, 0);
    it.code
}

/// The program stays until the descriptor is closed.
pub(super) fn attach(name: &str, index: u32, code: &[[u8; 8]]) -> Result<OwnedFd, EthernetError> {
    sys::attach_xdp(index, code).map_err(|error| match error.kind() {
        ErrorKind::ResourceBusy | ErrorKind::AlreadyExists => EthernetError::XdpTaken(name.into()),
        _ => failed("attach an XDP program to the interface")(error).into(),
    })
}

/// Tries a program that takes nothing. That resets some devices, so it is for explaining a failure.
pub(super) fn check_vacant(name: &str, index: u32) -> Result<(), EthernetError> {
    let mut it = Program::default();
    it.step(SET, RESULT, 0, 0, XDP_PASS).step(EXIT, 0, 0, 0, 0);
    attach(name, index, &it.code).map(drop)
}
