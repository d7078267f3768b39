//! A link and neighbours' queues that lose nothing, and that the rig carries by hand.

use hydrant_core::{Address, Link, Neighbours, Rank};

use super::RANKS;

pub const MTU: usize = 576;
/// Far more than the rig's tables can have in flight.
const MOST_FRAMES: usize = 500;
const MOST_RECORDS: usize = 16;

/// The frames of one poll, each with its target.
#[derive(Default)]
pub struct Wire(pub Vec<(Rank, Vec<u8>)>);

impl Link for Wire {
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        assert!(to < RANKS && len <= MTU, "a frame of {len} bytes for rank {to}");
        assert!(self.0.len() < MOST_FRAMES, "a poll that does not end");
        &mut self.0.push_mut((to, vec![0; len])).1
    }

    fn flush(&mut self) {}

    fn receive(&mut self, _: impl FnMut(&[u8])) -> usize {
        0
    }
}

/// The records of collectives, each with the other rank.
#[derive(Default)]
pub struct Queues {
    pub neighbours: Vec<Rank>,
    pub incoming: Vec<(Rank, Vec<u8>)>,
    pub outgoing: Vec<(Rank, Vec<u8>)>,
}

impl Neighbours for Queues {
    fn has(&self, peer: Rank) -> bool {
        self.neighbours.contains(&peer)
    }

    fn send(&mut self, peer: Rank, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        assert!(self.has(peer) && len <= Self::RECORD, "a record of {len} bytes for rank {peer}");
        let fits = self.outgoing.len() < MOST_RECORDS;
        if fits {
            fill(&mut self.outgoing.push_mut((peer, vec![0; len])).1);
        }
        fits
    }

    fn receive(&mut self, mut each: impl FnMut(Rank, &[u8])) -> usize {
        self.incoming.drain(..).map(|(peer, record)| each(peer, &record)).count()
    }

    fn write(&mut self, _: Rank, _: Address, _: usize, _: impl FnOnce(&mut [u8])) -> bool {
        false
    }
}
