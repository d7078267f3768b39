//! Frames as UDP packets on a real DPDK port, which kernel sockets can exchange too.
//!
//! Every process calls [`EthernetLink::open`], tells the others its [addresses](EthernetPort::addresses),
//! and calls [`EthernetPort::connect`].

mod arp;
mod error;
mod filter;
mod inbox;
mod interface;
mod kernel;
mod open;
mod port;
mod routes;
#[allow(unsafe_code)]
mod sys;
mod waiting;
mod wire;
mod xdp;

pub(super) use self::sys::mtu_of;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, mem};

use hydrant_core::ethernet::Mac;
use hydrant_core::{Link, Path, Rank};
use hydrant_dpdk_sys::{BURST, Queue};
use rustix::event::epoll;
use rustix::net::{RecvFlags, recv, sockopt};

pub use error::EthernetError;
pub use open::{EthernetConfig, EthernetPort};
pub use port::PortName;
pub use routes::Peer;

use super::dpdk::own::OwnFrames;
use crate::backoff::nap_after;
use arp::{ARP_LEN, Hops};
use inbox::Inbox;
use kernel::Sockets;
use routes::{Place, Route};
use wire::Wire;

/// A socket for ARP is read once in this many polls, unless there is reason to.
const ARP_STRIDE: u32 = 64;

/// What a process's stations have in common.
struct Shared {
    place: Place,
    mac: Mac,
    path: Path,
    /// By rank.
    routes: Vec<Route>,
    hops: Hops,
    /// By station.
    inboxes: Vec<Inbox>,
}

/// One station's link.
///
/// Its descriptor becomes readable when a frame arrives, except from a port that is not a kernel
/// interface. [`longest_sleep`](Self::longest_sleep) makes up for that.
pub struct EthernetLink {
    shared: Arc<Shared>,
    station: usize,
    wire: Wire,
    sockets: Option<Sockets>,
    own: OwnFrames,
    /// Swapped for the inbox's frames.
    spare: OwnFrames,
    /// A frame for the kernel or another station, on its way in or out. One byte more than fits.
    scratch: Box<[u8]>,
    /// Where the frame in `scratch` goes, and its length.
    pending: Option<(Route, usize)>,
    readiness: OwnedFd,
    /// Whether the kernel socket's last read found a frame.
    streaming: bool,
    polls_until_arp: u32,
    /// Since when nothing has come or gone, as far as `longest_sleep` has seen.
    idle_since: Option<Instant>,
}

impl EthernetLink {
    /// Starts DPDK and the port. It works once in a process.
    pub fn open(config: &EthernetConfig) -> Result<EthernetPort, EthernetError> {
        EthernetPort::open(config)
    }

    fn new(
        shared: Arc<Shared>,
        station: usize,
        queue: Queue,
        sockets: Option<Sockets>,
    ) -> io::Result<Self> {
        let readiness = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let kernel = sockets.iter().flat_map(|it| {
            [it.udp.as_fd(), it.port.as_fd()].into_iter().chain(it.arp.as_ref().map(AsFd::as_fd))
        });
        for fd in kernel.chain([shared.inboxes[station].as_fd()]) {
            epoll::add(&readiness, fd, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        let Path { mtu, depth, .. } = shared.path;
        Ok(Self {
            wire: Wire::new(shared.clone(), station, queue),
            shared,
            station,
            sockets,
            own: OwnFrames::new(mtu, depth),
            spare: OwnFrames::new(mtu, depth),
            scratch: vec![0; mtu + 1].into(),
            pending: None,
            readiness,
            streaming: false,
            polls_until_arp: 0,
            idle_since: None,
        })
    }

    /// What this link can do.
    pub fn path(&self) -> Path {
        self.shared.path
    }

    /// How many packets the port delivered that were damaged, or not for this process.
    pub fn foreign_frames(&self) -> u64 {
        self.wire.foreign
    }

    /// Call before sleeping on the descriptor. It says how long that may last.
    pub fn longest_sleep(&mut self) -> Duration {
        self.polls_until_arp = 0;
        if !self.shared.inboxes[self.station].doze() {
            return Duration::ZERO;
        }
        let limit = match &self.sockets {
            Some(Sockets { port, arp, .. }) => {
                // An interface that went down leaves an error, which would end every sleep.
                [port].into_iter().chain(arp).for_each(|it| _ = sockopt::socket_error(it));
                Duration::from_secs(1)
            }
            None => nap_after(self.idle_since.get_or_insert_with(Instant::now).elapsed()),
        };
        self.wire.arp_wait().map_or(limit, |waited| nap_after(waited).min(limit))
    }

    /// Sends the frame in `scratch`, which its writer has finished by now.
    #[inline]
    fn dispatch(&mut self) {
        match (self.pending.take(), &self.sockets) {
            (Some((Route::Station(to), len)), _) => {
                self.shared.inboxes[to].give(&self.scratch[..len])
            }
            // What the kernel refuses is lost, like any datagram.
            (Some((Route::Kernel(to), len)), Some(it)) => {
                _ = it.udp.send_to(&self.scratch[..len], to)
            }
            _ => {}
        }
    }

    #[inline]
    fn receive_from_kernel(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let Some(Sockets { udp, arp, .. }) = &self.sockets else {
            return 0;
        };
        if let Some(arp) = arp {
            self.polls_until_arp = self.polls_until_arp.saturating_sub(1);
            if self.polls_until_arp == 0 || self.wire.arp_wait().is_some() {
                self.polls_until_arp = ARP_STRIDE;
                for _ in 0..BURST {
                    let mut packet = [0; ARP_LEN];
                    let Ok((len, _)) = recv(arp, &mut packet, RecvFlags::empty()) else { break };
                    self.wire.hear(&packet[..len]);
                }
            }
        }
        // In an exchange, a second read would find nothing and delay the answer.
        let most = if mem::replace(&mut self.streaming, true) { BURST } else { 1 };
        for count in 0..most {
            match recv(udp, &mut self.scratch[..], RecvFlags::empty()) {
                Ok((len, _)) if len < self.scratch.len() => each(&self.scratch[..len]),
                Ok(_) => {}
                Err(_) => {
                    self.streaming = false;
                    return count;
                }
            }
        }
        most
    }
}

impl Link for EthernetLink {
    #[inline]
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        self.dispatch();
        self.idle_since = None;
        let room = match self.shared.routes.get(to as usize) {
            Some(&Route::Wire { hop, to }) => self.wire.stage(hop, to, len),
            Some(&Route::Station(to)) if to == self.station => Some(self.own.stage(len)),
            route => {
                self.pending = route.map(|&route| (route, len));
                None
            }
        };
        room.unwrap_or(&mut self.scratch[..len])
    }

    #[inline]
    fn flush(&mut self) {
        self.dispatch();
        self.wire.flush();
    }

    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        self.dispatch();
        let foreign = self.wire.foreign;
        // Foreign packets count, since zero would say that nothing is waiting behind them.
        let count = self.own.receive(&mut each)
            + self.shared.inboxes[self.station].receive(&mut self.spare, &mut each)
            + self.wire.receive(&mut each)
            + self.receive_from_kernel(&mut each);
        if count as u64 > self.wire.foreign - foreign {
            self.idle_since = None;
        }
        // ARP moves on even if our owner has nothing to send.
        self.wire.flush();
        count
    }
}

impl AsFd for EthernetLink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.readiness.as_fd()
    }
}
