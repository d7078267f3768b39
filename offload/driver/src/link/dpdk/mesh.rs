//! Joins every pair of stations by a memif link.

use std::time::Duration;

use hydrant_dpdk_sys::{Error, Memif, Ports, Role, Setup};

use super::DpdkConfig;
use super::headers::Headers;
use crate::link::LinkError;

/// A ring need not outgrow the cache to keep its reader busy.
const RING_BYTES: usize = 1280 << 10;
/// For all of a station's incoming rings.
const STATION_BYTES: usize = 5 << 20;

/// The far end of a port.
pub(super) struct Peer {
    pub station: usize,
    pub outgoing: Headers,
    pub incoming: Headers,
}

/// A mesh with its server ports listening. Of two stations, the lower is the server.
pub(super) struct Listening {
    setup: Setup,
    job_name: u64,
    secret: u64,
    station: usize,
    slots: usize,
    /// By port.
    peers: Vec<Peer>,
}

/// How many packets of `max_packet` bytes each ring holds.
pub(super) fn ring_slots(stations: usize, max_packet: usize) -> usize {
    let bytes = RING_BYTES.min(STATION_BYTES / (stations - 1).max(1));
    1 << (bytes / max_packet).clamp(8, 1024).ilog2()
}

impl Listening {
    pub(super) fn open(config: &DpdkConfig, max_packet: usize) -> Result<Self, LinkError> {
        let mut mesh = Self {
            setup: Setup::start(max_packet)?,
            job_name: config.job_name,
            secret: config.secret,
            station: config.station,
            slots: ring_slots(config.stations, max_packet),
            peers: Vec::new(),
        };
        for peer in config.station + 1..config.stations {
            mesh.add(peer)?;
        }
        Ok(mesh)
    }

    pub(super) fn connect(mut self, timeout: Duration) -> Result<(Ports, Vec<Peer>), LinkError> {
        for peer in 0..self.station {
            self.add(peer)?;
        }
        let ports = self.setup.finish(timeout).map_err(|error| match error {
            Error::Down { port, .. } => LinkError::Absent(self.peers[port].station),
            other => other.into(),
        })?;
        Ok((ports, self.peers))
    }

    fn add(&mut self, peer: usize) -> Result<(), LinkError> {
        let (role, server, client) = if self.station < peer {
            (Role::Server, self.station, peer)
        } else {
            (Role::Client, peer, self.station)
        };
        // A socket for each pair: memif's backlog is so short that clients sharing one would block.
        self.setup.add_memif(&Memif {
            socket: &format!("hydrant-{:016x}-{server}-{client}", self.job_name),
            secret: self.secret,
            role,
            slots: self.slots,
        })?;
        self.peers.push(Peer {
            station: peer,
            outgoing: Headers::between(self.station, peer),
            incoming: Headers::between(peer, self.station),
        });
        Ok(())
    }
}
