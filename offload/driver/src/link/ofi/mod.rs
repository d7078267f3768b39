//! Frames as libfabric's reliable datagrams, and its own reads and writes for large transfers.
//!
//! The core's acknowledgements stay on. They carry credits and completion anyway, and they let this
//! link drop a frame rather than wait, and outlive a connection that breaks.

#[allow(unsafe_code)]
mod errands;
#[allow(unsafe_code)]
mod frames;
#[allow(unsafe_code)]
mod gate;
#[allow(unsafe_code)]
mod slots;

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hydrant_core::Path;
use hydrant_core::link::{MAX_MTU, MIN_MTU};
use hydrant_core::rma::Reach;
use hydrant_libfabric_sys::{Endpoint, Region};
pub use hydrant_libfabric_sys::{Provider, Traits};

use self::errands::{ERRANDS, Errands};
use self::gate::Gate;
use self::slots::{Buffers, Contexts, Queue, RECEIVES, SENDS};
use super::LinkError;
use crate::Handle;
use crate::backoff::nap_after;

/// The most that `ofi_rxm` sends with no handshake.
const MTU: usize = 16 << 10;
/// A lane's window. A station's share of the buffers holds three.
const DEPTH: usize = 32;
/// A native put saves a copy at each end as soon as it is more than a frame. A native get also
/// takes one more round trip.
const LEAST_NATIVE: [u64; 2] = [16 << 10, 64 << 10];
/// Frames wait behind a write, so a long one goes in parts.
const MOST_NATIVE: usize = 4 << 20;
/// Where only the provider's own timers are not seen to, a sleep lasts an eighth of the quiet
/// before it, within these bounds.
const SLEEPS: [Duration; 2] = [Duration::from_millis(1), Duration::from_secs(10)];

/// Another end of the link, or this one.
struct Station {
    address: u64,
    gate: Option<Gate>,
    /// Frames that the provider has yet to take.
    backlog: Queue,
    /// Its buffers, there and with the provider.
    held: u16,
    /// Frames injected since one was sent with a completion.
    injected: u8,
    errands: u16,
    is_waiting: bool,
}

/// One station's link.
pub struct OfiLink {
    // The provider uses the fields below until this is closed, so it comes first.
    endpoint: Endpoint,
    buffers: Buffers,
    /// That of the buffers, if they need one.
    region: Option<Region>,
    contexts: Contexts,
    errands: Errands,
    /// This endpoint's, if it needs one, and the file that peers map it from.
    gate: Option<Gate>,
    gate_file: Option<OwnedFd>,
    path: Path,
    inject: usize,
    own: u32,
    stations: Vec<Station>,
    station_of: Vec<u32>,
    /// Other stations with a backlog.
    waiting: Vec<u32>,
    /// Receive buffers that the provider has yet to take.
    unposted: Vec<u16>,
    /// Since the last sleep: something has moved; the provider has put off a read or a write.
    has_moved: bool,
    has_stalled: bool,
    quiet_since: Instant,
}

/// The file of an endpoint of the `shm` provider. Dropping this removes it.
pub struct SharedName(PathBuf);

/// When `ofi_rxd` hands over a message that came before its buffer, it loses its place in whatever
/// else is arriving in several packets. That ends with wrong bytes, or a hang.
fn garbles_long_transfers(traits: &Traits) -> bool {
    traits.name.ends_with("ofi_rxd")
}

/// `shm` ends reads and writes in order, so one to a rank that is gone holds up the rest for good.
fn ends_transfers_in_order(traits: &Traits) -> bool {
    traits.name == "shm"
}

/// From 1.18 the queues of `shm` have no lock, and a [`Gate`] would only put one back.
fn locks_whole_endpoints(traits: &Traits) -> bool {
    traits.name == "shm" && traits.release < (1, 18)
}

impl OfiLink {
    /// Opens an endpoint for a job of so many `stations`. `mtu` is the most bytes in a frame.
    pub fn open(
        provider: &Provider,
        stations: usize,
        mtu: Option<usize>,
    ) -> Result<Self, LinkError> {
        let traits = &provider.traits;
        // `shm` ends longer sends in order, so one to a stopped peer would hold up all the rest.
        let max = if traits.name == "shm" { traits.inject } else { traits.largest }.min(MAX_MTU);
        let mtu = mtu.map_or(MTU.min(max), |mtu| mtu.min(MAX_MTU));
        let mtu = if garbles_long_transfers(traits) { mtu.min(traits.inject) } else { mtu };
        if !(MIN_MTU..=max).contains(&mtu) {
            return Err(LinkError::Mtu { mtu, min: MIN_MTU, max });
        }
        let gate_file = locks_whole_endpoints(traits).then(gate::create).transpose()?;
        let mut link = Self {
            endpoint: Endpoint::open(provider, stations, 2 * (SENDS + RECEIVES + ERRANDS))?,
            buffers: Buffers::new(mtu)?,
            region: None,
            contexts: Contexts::new(SENDS + RECEIVES + ERRANDS),
            errands: Errands::new(),
            gate: gate_file.as_ref().map(Handle::of).map(Gate::map).transpose()?,
            gate_file,
            path: Path { mtu, depth: DEPTH, verifies: true },
            inject: traits.inject,
            own: 0,
            stations: Vec::new(),
            station_of: Vec::new(),
            waiting: Vec::with_capacity(stations),
            unposted: (SENDS..SENDS + RECEIVES.min(traits.receives)).map(|it| it as u16).collect(),
            has_moved: true,
            has_stalled: false,
            quiet_since: Instant::now(),
        };
        link.start_receiving()?;
        Ok(link)
    }

    /// What other stations reach this one by.
    pub fn name(&self) -> Result<Vec<u8>, LinkError> {
        Ok(self.endpoint.name()?)
    }

    /// The gate that they pass to send to it, if its provider needs one.
    pub fn gate(&self) -> Option<Handle> {
        self.gate_file.as_ref().map(Handle::of)
    }

    /// Its file, if it has one. That is needed until every station has [connected](Self::connect).
    pub fn shared_name(&self) -> Option<SharedName> {
        let name = String::from_utf8(self.name().ok()?).ok()?;
        let file = name.strip_prefix("fi_shm://")?.trim_end_matches('\0');
        Some(SharedName(PathBuf::from("/dev/shm").join(file)))
    }

    /// Gives every station's name and gate, and each rank's station. Connections are made on first use.
    pub fn connect<'a>(
        &mut self,
        own: u32,
        peers: impl Iterator<Item = (&'a [u8], Option<Handle>)>,
        station_of: Vec<u32>,
    ) -> Result<(), LinkError> {
        for (name, gate) in peers {
            self.stations.push(Station {
                address: self.endpoint.meet(name)?,
                gate: gate.map(Gate::map).transpose()?,
                backlog: Queue::EMPTY,
                held: 0,
                injected: 0,
                errands: 0,
                is_waiting: false,
            });
        }
        (self.own, self.station_of) = (own, station_of);
        if self.endpoint.traits().name == "shm" {
            self.greet_all();
        }
        Ok(())
    }

    /// What this link can do.
    pub fn path(&self) -> Path {
        self.path
    }

    /// What its own reads and writes can, if they are fit for use.
    pub fn reach(&self) -> Option<Reach> {
        let (traits, [least_put, least_get]) = (self.endpoint.traits(), LEAST_NATIVE);
        (!garbles_long_transfers(traits) && !ends_transfers_in_order(traits)).then(|| Reach {
            least_put,
            least_get,
            most: traits.largest.min(MOST_NATIVE) as u64,
            pieces: traits.spans.min(Reach::MOST_PIECES),
            registers_local: traits.rules.local,
        })
    }

    /// Readable when there is work, after [`longest_sleep`](Self::longest_sleep).
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.endpoint.fd()
    }

    /// Call before sleeping. It says how long that may last.
    pub fn longest_sleep(&mut self) -> Duration {
        let now = Instant::now();
        if std::mem::take(&mut self.has_moved) {
            self.quiet_since = now;
        }
        let is_put_off = std::mem::take(&mut self.has_stalled)
            || !self.waiting.is_empty()
            || !self.unposted.is_empty();
        let has_own = self.stations.get(self.own as usize).is_some_and(|it| it.held > 0);
        if has_own || self.errands.has_news || !self.endpoint.may_sleep() {
            return Duration::ZERO;
        }
        let quiet = now - self.quiet_since;
        match is_put_off || self.fd().is_none() {
            true => nap_after(quiet),
            false => (quiet / 8).clamp(SLEEPS[0], SLEEPS[1]),
        }
    }
}

impl Drop for SharedName {
    fn drop(&mut self) {
        // The provider has removed it already, if the endpoint is closed.
        let _ = std::fs::remove_file(&self.0);
    }
}
