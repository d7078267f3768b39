//! A burst-level binding to the system's DPDK, loaded at run time.
//!
//! Memif links between processes need no root, huge pages or devices. Set them up in
//! this order, and then move frames with [`Ports`]:
//!
//! ```
//! use std::time::{Duration, Instant};
//! use hydrant_dpdk_sys::{Memif, Role, Setup};
//!
//! let mut setup = Setup::start(2048)?;
//! let socket = format!("example-{}", std::process::id());
//! let end = Memif { socket: &socket, secret: 7, role: Role::Server, slots: 256 };
//! let server = setup.add_memif(&end)?;
//! // The peer, which is usually another process, may now add its end.
//! let client = setup.add_memif(&Memif { role: Role::Client, ..end })?;
//! let mut ports = setup.finish(Duration::from_secs(10))?;
//!
//! ports.stage(client, 5).copy_from_slice(b"hello");
//! ports.send(client);
//! let start = Instant::now();
//! while ports.receive(server, 1, |frame| assert_eq!(frame, b"hello")) == 0 {
//!     assert!(start.elapsed().as_secs() < 10);
//! }
//! # Ok::<(), hydrant_dpdk_sys::Error>(())
//! ```
//!
//! For several polling threads, use [`Setup::start_groups`]: each group of ports has buffers of its
//! own, and becomes one [`Ports`].
//!
//! Any other port is a [`Device`], which has a [`Queue`] for each thread.
//!
//! # How DPDK is linked
//!
//! The build script links a C shim, and the parts of DPDK that it needs, into a shared object. This
//! crate embeds that object and loads it on first use, so other programs need none of it. Where
//! DPDK is missing the crate still builds, and [`available`] says why it cannot work.
//!
//! That shim has memif and af_packet. Other devices load a second one, which always links the
//! shared libraries, and so has every installed driver.
//!
//! | `BUILD_WITH_DPDK`, at build time | Links |
//! |---|---|
//! | unset | DPDK's static archives, or else its shared libraries |
//! | `shared` | the shared libraries, which load every installed driver and so start slowly |
//! | `no` | nothing |

#[allow(unsafe_code)]
mod device;
#[allow(unsafe_code)]
mod eal;
#[allow(unsafe_code)]
mod ffi;
#[allow(unsafe_code)]
mod memory;
#[allow(unsafe_code)]
mod ports;
#[allow(unsafe_code)]
mod queue;
#[allow(unsafe_code)]
mod rings;
#[allow(unsafe_code)]
mod setup;

pub use device::{Device, DeviceConfig, Driver};
pub use memory::{is_registered_memory, register_memory, unregister_memory};
pub use ports::{BURST, Ports};
pub use queue::Queue;
pub use setup::{MAX_FRAME, MAX_PORTS, Memif, Role, Setup};

const INSTALL: &str = "install DPDK 21.11 or later (on Debian and Ubuntu: \
                       apt-get install libdpdk-dev pkg-config)";

/// Why DPDK could not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The build had no DPDK.
    #[error("this program was built without DPDK, because {reason}; {INSTALL} and build it again")]
    NotBuilt { reason: &'static str },
    /// The shim, or a library under it, did not load.
    #[error("cannot load DPDK: {reason}; if a library is missing, {INSTALL}")]
    NotLoaded { reason: String },
    /// [`Setup::start`] or [`Device::open`] was called before.
    #[error("DPDK was already started in this process, and it starts only once")]
    AlreadyStarted,
    /// An argument is out of range.
    #[error("bad DPDK setting: {0}")]
    Invalid(&'static str),
    /// DPDK refused a step.
    #[error("DPDK cannot {action}: {reason}")]
    Refused { action: String, reason: String },
    /// A port has no peer.
    #[error("memif socket {socket} did not connect: its peer is late, gone or has another secret")]
    Down { group: usize, port: usize, socket: String },
}

/// Loads DPDK without starting it, or says why that is not possible and what to install.
pub fn available() -> Result<(), Error> {
    ffi::lean().map(drop)
}

/// As [`available`], for the shared libraries that any device but memif and af_packet needs.
pub fn drivers_available() -> Result<(), Error> {
    ffi::full().map(drop)
}
