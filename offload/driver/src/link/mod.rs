//! The links that carry frames between processes.
//!
//! A *station* is whatever owns a link: a rank with no engine, or an engine's core, which serves
//! several ranks. Frames are addressed by rank, and those for a station's own ranks come back to it.

mod dpdk;
pub mod ethernet;
pub mod ofi;
#[allow(unsafe_code)]
mod shm;
mod udp;

use std::io;

use hydrant_core::link::MIN_MTU;

pub use dpdk::{DpdkConfig, DpdkLink, DpdkMesh, MAX_DPDK_STATIONS};
pub use shm::ShmLink;
pub use udp::{SOCKET_BUFFER, UdpLink};

/// What IPv4 and UDP put in front of a frame. Users count it in an MTU; the core does not.
/// What an IP packet holds besides a frame.
pub const IP_UDP_HEADERS: usize = 28;
/// The largest MTU that Linux gives a device.
const MAX_IP_MTU: usize = 65_536;

/// Why a link could not be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The MTU is out of range.
    #[error("an MTU of {mtu} does not fit this link, which takes {min} to {max}")]
    Mtu { mtu: usize, min: usize, max: usize },
    /// The kernel refused a step.
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },
    /// Memory could not be made or mapped.
    #[error(transparent)]
    Memory(#[from] crate::SystemError),
    /// The job is too large for a mesh of memif ports, or empty.
    #[error("the dpdk link joins 1 to {MAX_DPDK_STATIONS} stations, not {0}")]
    Stations(usize),
    /// A station's number is out of range.
    #[error("there is no station {station} among {stations}")]
    UnknownStation { station: usize, stations: usize },
    /// A peer did not finish its side of the set-up in time.
    #[error("station {0} did not join the dpdk link: it is late, gone or has another secret")]
    Absent(usize),
    /// A process asked for a dpdk link with no station of its own.
    #[error("a process on the dpdk link needs at least one station")]
    NoStation,
    /// A process's stations need too many ports between them.
    #[error("DPDK gives a process {max} ports, and these stations need {needed}")]
    Ports { needed: usize, max: usize },
    /// DPDK is missing, or refused a step.
    #[error(transparent)]
    Dpdk(#[from] hydrant_dpdk_sys::Error),
    /// libfabric is missing, or refused a step.
    #[error(transparent)]
    Ofi(#[from] hydrant_libfabric_sys::Error),
}

/// The room for a frame in an IP packet of `mtu` bytes, on a device that carries up to `max`.
fn frame_room(mtu: usize, max: usize) -> Result<usize, LinkError> {
    let min = MIN_MTU + IP_UDP_HEADERS;
    if (min..=max).contains(&mtu) {
        Ok(mtu - IP_UDP_HEADERS)
    } else {
        Err(LinkError::Mtu { mtu, min, max })
    }
}
