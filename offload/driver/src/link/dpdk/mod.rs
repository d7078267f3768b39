//! Frames as Ethernet/IPv4/UDP packets on DPDK ports.

mod mesh;
pub(super) mod own;

use std::mem;

use hydrant_core::Rank;
use hydrant_core::ethernet::{HEADERS, Headers};
use hydrant_core::link::{Link, Path};
use hydrant_dpdk_sys::{BURST, Ports};

pub use mesh::{DpdkConfig, DpdkMesh, MAX_DPDK_STATIONS};

use super::LinkError;
use own::OwnFrames;

/// Staged frames leave once they add up to this, while they are still in the nearest cache.
const SEND_BYTES: usize = 16 << 10;
/// The same for a received burst, which the driver copies whole before any of it is shown.
const RECEIVE_BYTES: usize = 64 << 10;
const OWN: u8 = u8::MAX - 1;
const NOWHERE: u8 = u8::MAX;

/// The far end of a port.
struct Peer {
    station: usize,
    outgoing: Headers,
    incoming: Headers,
}

/// One station's link over a full mesh of memif ports.
///
/// Every process calls [`open`](Self::open), waits until all have, and calls
/// [`DpdkMesh::connect`].
pub struct DpdkLink {
    ports: Ports,
    /// By port.
    peers: Vec<Peer>,
    own: OwnFrames,
    /// For each rank: a port, or `OWN`.
    route: Vec<u8>,
    path: Path,
    burst: usize,
    /// One bit for each port that has frames staged.
    staged: u32,
    staged_bytes: usize,
    touched: u32,
    foreign: u64,
}

impl DpdkLink {
    /// Starts DPDK, and has each own station listen for those above it. It works once in a process.
    pub fn open(config: DpdkConfig) -> Result<DpdkMesh, LinkError> {
        DpdkMesh::listen(config)
    }

    /// `peers` has the station at the far end of each port.
    fn new(own: usize, ports: Ports, peers: &[usize], station_of: &[u16], path: Path) -> Self {
        let route = |&station: &u16| {
            peers.iter().position(|&peer| peer == station.into()).map_or(OWN, |port| port as u8)
        };
        let peer = |&station| Peer {
            station,
            outgoing: Headers::between(own, station),
            incoming: Headers::between(station, own),
        };
        Self {
            ports,
            peers: peers.iter().map(peer).collect(),
            own: OwnFrames::new(path.mtu, path.depth),
            route: station_of.iter().map(route).collect(),
            path,
            burst: (RECEIVE_BYTES / path.mtu).clamp(1, BURST),
            staged: 0,
            staged_bytes: 0,
            touched: 0,
            foreign: 0,
        }
    }

    /// What this link can do.
    pub fn path(&self) -> Path {
        self.path
    }

    /// How many packets were dropped on arrival for their headers.
    pub fn foreign_frames(&self) -> u64 {
        self.foreign
    }

    /// One bit for each other station that frames have left for since the last call.
    ///
    /// Call it after [`flush`](Link::flush). A frame that met a full ring counts too.
    #[inline]
    pub fn take_touched(&mut self) -> u32 {
        mem::take(&mut self.touched)
    }
}

impl Link for DpdkLink {
    #[inline]
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        if self.staged_bytes >= SEND_BYTES {
            self.flush();
        }
        let route = self.route.get(to as usize).copied().unwrap_or(NOWHERE);
        let port = usize::from(route);
        match self.peers.get(port) {
            Some(peer) => {
                self.staged |= 1 << port;
                self.staged_bytes += len;
                peer.outgoing.wrap(self.ports.stage(port, HEADERS + len))
            }
            None if route == OWN => self.own.stage(len),
            None => self.own.discard(len),
        }
    }

    #[inline]
    fn flush(&mut self) {
        while self.staged != 0 {
            let port = self.staged.trailing_zeros() as usize;
            self.staged &= self.staged - 1;
            self.staged_bytes = 0;
            self.ports.send(port);
            self.touched |= 1 << self.peers[port].station;
        }
    }

    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let mut count = self.own.receive(&mut each);
        let ports = &mut self.ports;
        for (port, peer) in self.peers.iter().enumerate() {
            // Foreign packets count, since zero would say that nothing is waiting behind them.
            count += ports.receive(port, self.burst, |packet| match peer.incoming.strip(packet) {
                Some(frame) => each(frame),
                None => self.foreign += 1,
            });
        }
        count
    }
}
