//! Joins a card's Ethernet port to the job's link, as a switch would.
//!
//! A tap device would need root. So the packets come here on a socket, between made-up addresses,
//! and their frames go on as this station's.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use hydrant_core::card::MTU;
use hydrant_core::ethernet::{HEADERS, Headers, made_up_address};
use hydrant_core::{Config, Link, Rank};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use crate::Network;
use crate::error::{SystemError, failed};

/// The most packets that are taken from the card at a time.
const BURST: usize = 32;
/// Asked for each direction. It is also more than a link's burst.
const QUEUE: usize = 1 << 20;

pub(super) struct Cable {
    network: Network,
    socket: OwnedFd,
    ranks: u32,
    mtu: usize,
    inward: Headers,
    packet: Box<[u8]>,
    /// Packets for the card, each after its length. No more is received until it has taken them.
    backlog: Vec<u8>,
    delivered: usize,
}

impl Cable {
    /// Also gives the card's end.
    pub fn new(network: Network, config: &Config) -> Result<(Self, OwnedFd), SystemError> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let (socket, port) = net::socketpair(AddressFamily::UNIX, SocketType::DGRAM, flags, None)
            .map_err(failed("make a card's cable"))?;
        for end in [&socket, &port] {
            sockopt::set_socket_send_buffer_size(end, QUEUE)
                .map_err(failed("size a socket's buffer"))?;
        }
        let cable = Self {
            network,
            socket,
            ranks: config.ranks,
            mtu: config.path.mtu,
            // A link does not say whom a frame is from, so it comes from the address after the last.
            inward: Headers::between(config.ranks as usize, config.rank as usize),
            packet: vec![0; HEADERS + MTU].into(),
            backlog: Vec::with_capacity(QUEUE),
            delivered: 0,
        };
        Ok((cable, port))
    }

    /// Says whether anything moved.
    pub fn relay(&mut self) -> bool {
        self.relay_out() | self.relay_in()
    }

    fn relay_out(&mut self) -> bool {
        let mut count = 0;
        while count < BURST
            && let Ok((len, _)) = net::recv(&self.socket, &mut self.packet[..], RecvFlags::empty())
        {
            count += 1;
            if let Some((to, frame)) = unwrap(&self.packet[..len], self.ranks)
                && frame.len() <= self.mtu
            {
                self.network.stage(to, frame.len()).copy_from_slice(frame);
            }
        }
        self.network.flush();
        count > 0
    }

    fn relay_in(&mut self) -> bool {
        let Self { network, backlog, inward, mtu, .. } = self;
        let mut moved = backlog.is_empty()
            && 0 < network.receive(|frame| {
                // What is too long is no frame of this job. The card counts it as it drops it.
                let frame = if frame.len() <= *mtu { frame } else { &[] };
                backlog.extend(((HEADERS + frame.len()) as u16).to_ne_bytes());
                let start = backlog.len();
                backlog.extend_from_slice(&[0; HEADERS]);
                backlog.extend_from_slice(frame);
                inward.wrap(&mut backlog[start..]);
            });
        while let Some((len, rest)) = self.backlog[self.delivered..].split_first_chunk() {
            let packet = &rest[..u16::from_ne_bytes(*len).into()];
            if net::send(&self.socket, packet, SendFlags::NOSIGNAL) == Err(Errno::AGAIN) {
                return moved;
            }
            (self.delivered, moved) = (self.delivered + len.len() + packet.len(), true);
        }
        self.backlog.clear();
        self.delivered = 0;
        moved
    }

    /// As for the link.
    pub fn longest_sleep(&mut self) -> Option<Duration> {
        self.network.longest_sleep()
    }

    /// What would let more move.
    pub fn events(&self) -> [(Option<BorrowedFd<'_>>, PollFlags); 2] {
        let socket = Some(self.socket.as_fd());
        match self.backlog.is_empty() {
            true => [(socket, PollFlags::IN), (self.network.fd(), PollFlags::IN)],
            false => [(socket, PollFlags::IN), (socket, PollFlags::OUT)],
        }
    }
}

/// The rank that a packet is addressed to, and its frame.
fn unwrap(packet: &[u8], ranks: u32) -> Option<(Rank, &[u8])> {
    let (headers, rest) = Headers::of_udp(packet)?;
    let (to, first) = (headers.destination(), made_up_address(0).1);
    let rank = to.1.ip().to_bits().wrapping_sub(first.ip().to_bits());
    (rank < ranks && to == made_up_address(rank as usize)).then_some((rank, headers.frame(rest)?))
}
