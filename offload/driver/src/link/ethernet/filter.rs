//! Socket filters, which give each packet to a station's port or its kernel socket, and never both.
//!
//! A virtual interface passes on packets whose checksum its sender left for hardware to finish,
//! and such a packet may be a whole GSO run. Only the kernel can split that, so where it has the
//! station's address, those packets are left to it.

use std::net::Ipv4Addr;

use hydrant_core::ethernet::{ETHERTYPE_IPV4, PROTOCOL_UDP};
use libc::{
    BPF_ABS, BPF_ADD, BPF_ALU, BPF_H, BPF_IMM, BPF_JEQ, BPF_JMP, BPF_LD, BPF_MISC, BPF_MOD,
    BPF_RET, BPF_SUB, BPF_W, BPF_X, SKF_AD_HATYPE, SKF_AD_IFINDEX, SKF_AD_OFF, SKF_AD_PKTTYPE,
    SKF_AD_PROTOCOL, SKF_NET_OFF, sock_filter,
};

use super::arp::ETHERTYPE_ARP;

/// Offsets from the start of the IP header.
pub(super) const PROTOCOL: i32 = 9;
pub(super) const DESTINATION: i32 = 16;
pub(super) const DESTINATION_PORT: i32 = 22;
pub(super) const CHECKSUM: i32 = 26;
/// With the protocol, these make the pseudo-header: both addresses, and UDP's length.
pub(super) const PSEUDO_HEADER: [i32; 5] = [12, 14, 16, 18, 24];

const TAKE: u32 = u32::MAX;
const DROP: u32 = 0;
/// Copies the accumulator to the index register.
const KEEP: u32 = BPF_MISC;

#[derive(Default)]
struct Program(Vec<sock_filter>);

impl Program {
    fn step(&mut self, code: u32, k: u32) -> &mut Self {
        self.0.push(sock_filter { code: code as u16, jt: 0, jf: 0, k });
        self
    }

    fn fact(&mut self, which: i32) -> &mut Self {
        self.step(BPF_LD | BPF_W | BPF_ABS, (SKF_AD_OFF + which) as u32)
    }

    fn field(&mut self, size: u32, offset: i32) -> &mut Self {
        self.step(BPF_LD | size | BPF_ABS, (SKF_NET_OFF + offset) as u32)
    }

    /// Skips `equal` or `other` steps, as the accumulator compares with `k`.
    fn skip(&mut self, k: u32, equal: u8, other: u8) -> &mut Self {
        self.0.push(sock_filter { code: (BPF_JMP | BPF_JEQ) as u16, jt: equal, jf: other, k });
        self
    }

    fn end_if(&mut self, k: impl Into<u32>, verdict: u32) -> &mut Self {
        self.skip(k.into(), 0, 1).step(BPF_RET, verdict)
    }

    fn require(&mut self, k: impl Into<u32>) -> &mut Self {
        self.skip(k.into(), 1, 0).step(BPF_RET, DROP)
    }

    /// An unfinished checksum is the sum of the pseudo-header alone. So is one finished checksum
    /// in 65,535, which the kernel then verifies.
    fn end_if_unfinished(&mut self, verdict: u32) -> &mut Self {
        self.step(BPF_LD | BPF_IMM, 0xffff + u32::from(PROTOCOL_UDP));
        for offset in PSEUDO_HEADER {
            self.step(KEEP, 0).field(BPF_H, offset).step(BPF_ALU | BPF_ADD | BPF_X, 0);
        }
        self.step(libc::BPF_ST, 0).field(BPF_H, CHECKSUM).step(KEEP, 0);
        self.step(BPF_LD | libc::BPF_MEM, 0).step(BPF_ALU | BPF_SUB | BPF_X, 0);
        self.step(BPF_ALU | BPF_MOD, 0xffff).end_if(0u32, verdict)
    }

    fn end(mut self, verdict: u32) -> Vec<sock_filter> {
        self.step(BPF_RET, verdict);
        self.0
    }
}

/// For an af_packet socket: ARP, and the UDP packets for `ports`.
pub(super) fn for_port(
    address: Ipv4Addr,
    ports: &[u16],
    kernel_has_address: bool,
) -> Vec<sock_filter> {
    let mut program = Program::default();
    program.fact(SKF_AD_PKTTYPE).end_if(libc::PACKET_OUTGOING, DROP);
    program.end_if(libc::PACKET_OTHERHOST, DROP);
    program.fact(SKF_AD_PROTOCOL).end_if(ETHERTYPE_ARP, TAKE).require(ETHERTYPE_IPV4);
    program.field(libc::BPF_B, PROTOCOL).require(PROTOCOL_UDP);
    program.field(BPF_W, DESTINATION).require(address.to_bits());
    if kernel_has_address {
        program.end_if_unfinished(DROP);
    }
    program.field(BPF_H, DESTINATION_PORT);
    for &port in ports {
        program.end_if(port, TAKE);
    }
    program.end(DROP)
}

/// For a station's kernel socket: packets from this host, and those that the port left. With
/// `shown_all`, the kernel is also given the packets that the port took.
pub(super) fn for_kernel(interface: u32, shown_all: bool) -> Vec<sock_filter> {
    let mut program = Program::default();
    program.fact(SKF_AD_HATYPE).end_if(libc::ARPHRD_LOOPBACK, TAKE);
    program.fact(SKF_AD_IFINDEX).require(interface).end_if_unfinished(TAKE);
    program.end(if shown_all { DROP } else { TAKE })
}
