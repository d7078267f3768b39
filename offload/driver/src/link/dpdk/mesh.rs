//! Joins every pair of stations by a memif link, also within a process.

use std::ops::Range;
use std::time::Duration;

use hydrant_core::ethernet::HEADERS;
use hydrant_core::link::Path;
use hydrant_dpdk_sys::{Error, MAX_FRAME, MAX_PORTS, Memif, Role, Setup};

use super::DpdkLink;
use crate::link::{LinkError, MAX_IP_MTU, frame_room};

/// The most stations in a job. Each has a port for every other, and polls them all.
pub const MAX_DPDK_STATIONS: usize = 16;

/// A jumbo frame.
const DEFAULT_MTU: usize = 9000;
/// A ring need not outgrow the cache to keep its reader busy.
const RING_BYTES: usize = 1280 << 10;
/// For all of a station's incoming rings.
const STATION_BYTES: usize = 5 << 20;

/// A process's place in its job. All processes must agree on everything but `own`.
#[derive(Clone)]
pub struct DpdkConfig {
    /// A random number that names the job's sockets. Other local users can read it.
    pub job_name: u64,
    /// Another random number, which keeps them out.
    pub secret: u64,
    /// This process's stations. Each needs `stations - 1` of its [`MAX_PORTS`] ports.
    pub own: Range<usize>,
    /// How many stations there are, from 1 to [`MAX_DPDK_STATIONS`].
    pub stations: usize,
    /// The station of each rank.
    pub station_of: Vec<u16>,
    /// The size of an IP packet, so frames are 28 bytes less. The default is 9000.
    pub mtu: Option<usize>,
}

impl DpdkConfig {
    fn check(&self) -> Result<(), LinkError> {
        let stations = self.stations;
        if !(1..=MAX_DPDK_STATIONS).contains(&stations) {
            return Err(LinkError::Stations(stations));
        }
        let last = self.own.clone().next_back().ok_or(LinkError::NoStation)?;
        let named = self.station_of.iter().map(|&station| station.into());
        if let Some(station) = named.chain([last]).find(|&s| s >= stations) {
            return Err(LinkError::UnknownStation { station, stations });
        }
        match self.own.len() * (stations - 1) {
            0..=MAX_PORTS => Ok(()),
            needed => Err(LinkError::Ports { needed, max: MAX_PORTS }),
        }
    }
}

/// A process's stations, listening and not yet connected. Of two stations, the lower is the server.
pub struct DpdkMesh {
    setup: Setup,
    config: DpdkConfig,
    mtu: usize,
    slots: usize,
    /// For each own station, the station at the far end of each port.
    peers: Vec<Vec<usize>>,
}

impl DpdkMesh {
    pub(super) fn listen(config: DpdkConfig) -> Result<Self, LinkError> {
        config.check()?;
        let mtu =
            frame_room(config.mtu.unwrap_or(DEFAULT_MTU), MAX_IP_MTU)?.min(MAX_FRAME - HEADERS);
        let mut mesh = Self {
            setup: Setup::start_groups(config.own.len(), HEADERS + mtu)?,
            mtu,
            slots: ring_slots(config.stations, HEADERS + mtu),
            peers: vec![Vec::new(); config.own.len()],
            config,
        };
        for station in mesh.config.own.clone() {
            (station + 1..mesh.config.stations).try_for_each(|peer| mesh.add(station, peer))?;
        }
        Ok(mesh)
    }

    /// Connects each station to those below it, and waits until every port carries frames. Returns
    /// a link for each of this process's stations, in order, and each may go to its own thread.
    ///
    /// From then on a peer that exits looks like one that has stopped reading, and the frames that
    /// it sent can still be received.
    pub fn connect(mut self, timeout: Duration) -> Result<Vec<DpdkLink>, LinkError> {
        for station in self.config.own.clone() {
            (0..station).try_for_each(|peer| self.add(station, peer))?;
        }
        let groups = self.setup.finish_groups(timeout).map_err(|error| match error {
            Error::Down { group, port, .. } => LinkError::Absent(self.peers[group][port]),
            other => other.into(),
        })?;
        // A peer's greeting may still hold one slot.
        let path = Path { mtu: self.mtu, depth: self.slots - 1, verifies: true };
        let stations = self.config.own.zip(groups).zip(&self.peers);
        let links = stations.map(|((station, ports), peers)| {
            DpdkLink::new(station, ports, peers, &self.config.station_of, path)
        });
        Ok(links.collect())
    }

    fn add(&mut self, station: usize, peer: usize) -> Result<(), LinkError> {
        let (role, server, client) = if station < peer {
            (Role::Server, station, peer)
        } else {
            (Role::Client, peer, station)
        };
        // A socket for each pair: memif's backlog is so short that clients sharing one would block.
        let socket = format!("hydrant-{:016x}-{server}-{client}", self.config.job_name);
        let memif = Memif { socket: &socket, secret: self.config.secret, role, slots: self.slots };
        let group = station - self.config.own.start;
        self.setup.add_memif_to(group, &memif)?;
        self.peers[group].push(peer);
        Ok(())
    }
}

/// How many packets of `max_packet` bytes each ring holds.
fn ring_slots(stations: usize, max_packet: usize) -> usize {
    let bytes = RING_BYTES.min(STATION_BYTES / (stations - 1).max(1));
    1 << (bytes / max_packet).clamp(8, 1024).ilog2()
}
