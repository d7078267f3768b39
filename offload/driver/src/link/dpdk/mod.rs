//! Frames as Ethernet/IPv4/UDP packets on DPDK ports.

mod headers;
mod mesh;
mod own;

use std::mem;
use std::time::Duration;

use hydrant_core::Rank;
use hydrant_core::link::{Link, Path};
use hydrant_dpdk_sys::{BURST, MAX_FRAME, Ports};

use super::{LinkError, MAX_IP_MTU, frame_room};
use headers::HEADERS;
use mesh::{Listening, Peer};
use own::OwnFrames;

/// The most stations in a job. Each has a port for every other, and polls them all.
pub const MAX_DPDK_STATIONS: usize = 16;

/// A jumbo frame.
const DEFAULT_MTU: usize = 9000;
/// Staged frames leave once they add up to this, while they are still in the nearest cache.
const SEND_BYTES: usize = 16 << 10;
/// The same for a received burst, which the driver copies whole before any of it is shown.
const RECEIVE_BYTES: usize = 64 << 10;
const OWN: u8 = u8::MAX - 1;
const NOWHERE: u8 = u8::MAX;

/// A station's place in its job. All stations must agree on everything but `station`.
#[derive(Clone)]
pub struct DpdkConfig {
    /// A random number that names the job's sockets. Other local users can read it.
    pub job_name: u64,
    /// Another random number, which keeps them out.
    pub secret: u64,
    /// This station's number, from zero.
    pub station: usize,
    /// How many stations there are, from 1 to [`MAX_DPDK_STATIONS`].
    pub stations: usize,
    /// The station of each rank.
    pub station_of: Vec<u16>,
    /// The size of an IP packet, so frames are 28 bytes less. The default is 9000.
    pub mtu: Option<usize>,
}

/// A link over a full mesh of memif ports. A process can open one, once.
///
/// Every station calls [`open`](Self::open), waits until all have, and calls
/// [`connect`](Self::connect). Until then, frames for other stations are dropped.
pub struct DpdkLink {
    listening: Option<Listening>,
    ports: Option<Ports>,
    /// By port.
    peers: Vec<Peer>,
    own: OwnFrames,
    /// For each rank: a port, `OWN` or `NOWHERE`.
    route: Vec<u8>,
    station_of: Vec<u16>,
    path: Path,
    burst: usize,
    /// One bit for each port that has frames staged.
    staged: u32,
    staged_bytes: usize,
    touched: u32,
    foreign: u64,
}

impl DpdkLink {
    /// Starts DPDK, and listens for the stations above this one.
    pub fn open(config: DpdkConfig) -> Result<Self, LinkError> {
        let stations = config.stations;
        if !(1..=MAX_DPDK_STATIONS).contains(&stations) {
            return Err(LinkError::Stations(stations));
        }
        let named = config.station_of.iter().map(|&station| station.into());
        if let Some(station) = named.chain([config.station]).find(|&s| s >= stations) {
            return Err(LinkError::UnknownStation { station, stations });
        }
        let mtu =
            frame_room(config.mtu.unwrap_or(DEFAULT_MTU), MAX_IP_MTU)?.min(MAX_FRAME - HEADERS);
        let max_packet = HEADERS + mtu;
        // A peer's greeting may still hold one slot.
        let depth = mesh::ring_slots(stations, max_packet) - 1;
        let route = |&station: &u16| match usize::from(station) == config.station {
            true => OWN,
            false => NOWHERE,
        };
        Ok(Self {
            listening: Some(Listening::open(&config, max_packet)?),
            ports: None,
            peers: Vec::new(),
            own: OwnFrames::new(mtu, depth),
            route: config.station_of.iter().map(route).collect(),
            station_of: config.station_of,
            path: Path { mtu, depth, verifies: true },
            burst: (RECEIVE_BYTES / mtu).clamp(1, BURST),
            staged: 0,
            staged_bytes: 0,
            touched: 0,
            foreign: 0,
        })
    }

    /// Connects to the stations below this one, and waits until every port carries frames.
    ///
    /// From then on a peer that exits looks like one that has stopped reading, and the frames that
    /// it sent can still be received.
    pub fn connect(&mut self, timeout: Duration) -> Result<(), LinkError> {
        if self.ports.is_some() {
            return Ok(());
        }
        let listening = self.listening.take().ok_or(LinkError::Spent)?;
        let (ports, peers) = listening.connect(timeout)?;
        for (route, &station) in self.route.iter_mut().zip(&self.station_of) {
            if let Some(port) = peers.iter().position(|p| p.station == station.into()) {
                *route = port as u8;
            }
        }
        (self.ports, self.peers) = (Some(ports), peers);
        Ok(())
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
        match (self.peers.get(port), &mut self.ports) {
            (Some(peer), Some(ports)) => {
                self.staged |= 1 << port;
                self.staged_bytes += len;
                peer.outgoing.wrap(ports.stage(port, HEADERS + len))
            }
            _ if route == OWN => self.own.stage(len),
            _ => self.own.discard(len),
        }
    }

    #[inline]
    fn flush(&mut self) {
        while self.staged != 0 {
            let port = self.staged.trailing_zeros() as usize;
            self.staged &= self.staged - 1;
            self.staged_bytes = 0;
            if let Some(ports) = &mut self.ports {
                ports.send(port);
                self.touched |= 1 << self.peers[port].station;
            }
        }
    }

    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let mut count = self.own.receive(&mut each);
        let Some(ports) = &mut self.ports else {
            return count;
        };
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
