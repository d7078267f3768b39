//! Whichever link a job uses between stations, with faults if it asked for them.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use hydrant_core::injector::{Injector, Rates};
use hydrant_core::rma::{Reach, Rma};
use hydrant_core::{Block, Config, Limits, Link, Path, Pinning, Rank};

use crate::link::ethernet::EthernetLink;
use crate::link::ofi::OfiLink;
use crate::link::{DpdkLink, ShmLink, UdpLink};
use crate::pinner::DpdkMemory;
use crate::{BellPull, Layout, Loss, Mlock, Pinner};

/// A connected link.
#[allow(clippy::large_enum_variant, reason = "a process has one")]
pub enum Port {
    /// Mailboxes.
    Shm(ShmLink),
    /// Kernel sockets.
    Udp(UdpLink),
    /// memif cannot wake a sleeper, so it comes with every station's bell.
    Dpdk(DpdkLink, Vec<BellPull>),
    /// Any other DPDK port.
    Ethernet(EthernetLink),
    /// libfabric.
    Ofi(OfiLink),
}

/// A station's link to the others.
pub struct Network {
    port: Port,
    path: Path,
    key: u64,
    ranks: u32,
    payload: u32,
    pinning: Pinning,
    injector: Option<Injector<'static>>,
    staged: bool,
}

impl Network {
    /// `faults` are the rates and the seed of the damage done to frames that arrive here.
    pub fn new(
        port: Port,
        key: u64,
        ranks: u32,
        layout: Layout,
        pinning: Pinning,
        faults: Option<(Rates, u64)>,
    ) -> Self {
        let mut path = match &port {
            Port::Shm(link) => link.path(),
            Port::Udp(link) => link.path(),
            Port::Ofi(link) => link.path(),
            Port::Dpdk(link, _) => link.path(),
            Port::Ethernet(link) => link.path(),
        };
        path.verifies &= faults.is_none_or(|(rates, _)| rates.corrupt == 0);
        let injector = faults.map(|(rates, seed)| {
            let storage = vec![0; Injector::BYTES].leak().try_into().expect("it has that length");
            Injector::new(rates, seed, storage)
        });
        Self {
            port,
            path,
            key,
            ranks,
            payload: layout.payload as u32,
            pinning,
            injector,
            staged: false,
        }
    }

    pub(crate) fn config(&self, rank: Rank) -> Config {
        let Self { ranks, key, path, payload, pinning, .. } = *self;
        let limits = Limits { payload, ..Limits::HOST };
        Config { rank, ranks, key, incarnation: 0, path, limits, pinning }
    }

    /// What a core needs to speak for `rank` over this network.
    pub(crate) fn equip(&self, rank: Rank) -> (Config, Block<'static>) {
        let config = self.config(rank);
        (config, Block::forever(vec![0; config.block_bytes()].leak()))
    }

    /// What such a core needs to use the link's own reads and writes. Faults need frames to damage.
    pub(crate) fn equip_native(&self, config: &Config) -> Option<(Reach, Block<'static>)> {
        let (Port::Ofi(link), None) = (&self.port, &self.injector) else { return None };
        Some((link.reach()?, Block::forever(vec![0; config.native_bytes()].leak())))
    }

    /// How memory is pinned for this link.
    pub(crate) fn pinner(&self) -> Box<dyn Pinner> {
        match self.port {
            Port::Dpdk(..) | Port::Ethernet(_) => Box::new(DpdkMemory),
            Port::Shm(_) | Port::Udp(_) | Port::Ofi(_) => Box::new(Mlock),
        }
    }

    pub(crate) fn reclaim(&mut self, loss: Loss) {
        match &mut self.port {
            Port::Shm(link) => link.reclaim(loss),
            Port::Ofi(link) => link.forget(loss.rank),
            _ => {}
        }
    }

    /// Readable when a frame has arrived. With none, the bell rings instead.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        match &self.port {
            Port::Udp(link) => Some(link.as_fd()),
            Port::Ethernet(link) => Some(link.as_fd()),
            Port::Ofi(link) => link.fd(),
            Port::Shm(_) | Port::Dpdk(..) => None,
        }
    }

    /// Call before sleeping. It gives a limit if neither `fd` nor the bell is sure to end the sleep.
    pub(crate) fn longest_sleep(&mut self) -> Option<Duration> {
        match &mut self.port {
            Port::Ethernet(link) => Some(link.longest_sleep()),
            Port::Ofi(link) => Some(link.longest_sleep()),
            Port::Shm(_) | Port::Udp(_) | Port::Dpdk(..) => None,
        }
    }

    /// Whether no frame is waiting, if that can be told without receiving.
    #[inline(always)]
    pub(crate) fn is_known_empty(&self) -> bool {
        matches!(&self.port, Port::Shm(link) if link.is_empty())
    }

    /// Whether a frame was sent since this was last asked. Nothing rings for one sent to ourselves.
    #[inline]
    pub(crate) fn take_sent(&mut self) -> bool {
        std::mem::take(&mut self.staged)
    }
}

impl Link for Network {
    #[inline]
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        self.staged = true;
        match &mut self.port {
            Port::Shm(link) => link.stage(to, len),
            Port::Udp(link) => link.stage(to, len),
            Port::Ofi(link) => link.stage(to, len),
            Port::Dpdk(link, _) => link.stage(to, len),
            Port::Ethernet(link) => link.stage(to, len),
        }
    }

    #[inline(always)]
    fn gathers(&self, len: usize) -> bool {
        matches!(&self.port, Port::Udp(link) if link.gathers(len))
    }

    fn send_gathered(&mut self, to: Rank, head: &[u8], tail: *const [u8]) {
        self.staged = true;
        if let Port::Udp(link) = &mut self.port {
            link.send_gathered(to, head, tail);
        }
    }

    #[inline]
    fn flush(&mut self) {
        match &mut self.port {
            Port::Shm(link) => link.flush(),
            Port::Udp(link) => link.flush(),
            Port::Ofi(link) => link.flush(),
            Port::Ethernet(link) => link.flush(),
            Port::Dpdk(link, bells) => {
                link.flush();
                let mut touched = link.take_touched();
                while touched != 0 {
                    bells[touched.trailing_zeros() as usize].ring();
                    touched &= touched - 1;
                }
            }
        }
    }

    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let injector = &mut self.injector;
        let mut each = |frame: &[u8]| match injector {
            None => each(frame),
            Some(injector) => inject(injector, frame, &mut each),
        };
        match &mut self.port {
            Port::Shm(link) => link.receive(each),
            Port::Udp(link) => link.receive(each),
            Port::Ofi(link) => link.receive(each),
            Port::Ethernet(link) => link.receive(each),
            Port::Dpdk(link, _) => {
                let foreign = link.foreign_frames();
                let count = link.receive(&mut each);
                // Shown as empty frames, so that a core counts them.
                (foreign..link.foreign_frames()).for_each(|_| each(&[]));
                count
            }
        }
    }

    #[inline]
    fn rma(&mut self) -> Option<&mut dyn Rma> {
        match &mut self.port {
            Port::Ofi(link) => link.rma(),
            _ => None,
        }
    }
}

#[inline(never)]
fn inject(injector: &mut Injector, frame: &[u8], each: &mut dyn FnMut(&[u8])) {
    injector.pass(frame, each);
}
