//! A board's port as the core's link: frames in Ethernet, IPv4 and UDP.

use core::net::SocketAddrV4;

use hydrant_core::card::Happening;
use hydrant_core::ethernet::{HEADERS, Headers, Mac};
use hydrant_core::{Link, Rank};

use crate::Board;
use crate::agent::Agent;

pub struct Port<'a, B> {
    board: B,
    agent: &'a Agent<B>,
    own: (Mac, SocketAddrV4),
    /// The headers for the rank that was last sent to.
    last: Option<(Rank, Headers)>,
    pub sent: u64,
    pub received: u64,
    pub strays: u64,
}

impl<'a, B: Board> Port<'a, B> {
    pub fn open(agent: &'a Agent<B>, own: (Mac, SocketAddrV4)) -> Self {
        Self { board: B::open(), agent, own, last: None, sent: 0, received: 0, strays: 0 }
    }
}

impl<B: Board> Link for Port<'_, B> {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        self.last.take_if(|(rank, _)| *rank != to);
        let (_, headers) = self.last.get_or_insert_with(|| {
            (to, Headers::new(self.own, self.agent.console.route(to).unwrap_or(self.own)))
        });
        self.sent += 1;
        self.agent.note(Happening::Sent { to, bytes: len as u32 });
        headers.wrap(self.board.stage(HEADERS + len))
    }

    fn flush(&mut self) {
        self.board.flush();
    }

    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let count = self.board.receive(|packet| {
            let ours = Headers::of_udp(packet).filter(|it| it.0.destination() == self.own);
            match ours.and_then(|(headers, rest)| headers.frame(rest)) {
                Some(frame) => {
                    self.agent.note(Happening::Received { bytes: frame.len() as u32 });
                    each(frame);
                }
                None => self.strays += 1,
            }
        });
        self.received += count as u64;
        count
    }
}
