//! Opens a port for a process's stations.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use hydrant_core::ethernet::{Mac, PORT};
use hydrant_core::link::{MIN_MTU, Path};
use hydrant_dpdk_sys::{Device, DeviceConfig, Driver, Queue};

use super::inbox::Inbox;
use super::interface::Interface;
use super::kernel::{self, Sockets};
use super::routes::{Peer, Place, Road};
use super::{EthernetError, EthernetLink, PortName, Shared, sys, xdp};
use crate::error::failed;
use crate::link::IP_UDP_HEADERS;
use crate::link::dpdk::own::OwnFrames;

const USUAL_MTU: usize = 1500;
const MAX_MTU: usize = 16_000;
/// A buffer and all that DPDK and the kernel put around it have to fit a page.
const MAX_XDP_MTU: usize = 3000;
/// The Ethernet header, and what the kernel or a device puts in front of it.
const PACKET_MARGIN: usize = 128;
const XDP_MARGIN: usize = 256 + 14;
/// For each of af_packet's two rings, which together have to fit the usual `ulimit -l`.
const RING_BYTES: usize = 3 << 20;
/// DPDK's tables, and a driver's rings.
const BASE_HUGE_MEGABYTES: usize = 8;
/// Copper can take this long to negotiate.
const LINK_PATIENCE: Duration = Duration::from_secs(10);

/// How a process uses a port.
#[derive(Clone, Debug)]
pub struct EthernetConfig {
    /// Which.
    pub port: PortName,
    /// How many threads drive it.
    pub stations: usize,
    /// With its prefix. The default, on a kernel interface, is that interface's own.
    pub address: Option<(Ipv4Addr, u8)>,
    /// Which to take, if the interface has it among several.
    pub preferred: Ipv4Addr,
    /// The default, with an interface's own address, is what the kernel's routes say.
    pub gateway: Option<Ipv4Addr>,
    /// The size of an IP packet. The default is an interface's own, or else 1500.
    pub mtu: Option<usize>,
    /// The default is huge pages for a PCI device alone.
    pub huge_pages: Option<bool>,
    /// More arguments for DPDK's EAL.
    pub arguments: Vec<String>,
}

/// A port that has started, whose stations do not yet know the others.
pub struct EthernetPort {
    place: Place,
    mac: Mac,
    path: Path,
    queues: Vec<Queue>,
    sockets: Vec<Sockets>,
}

impl EthernetConfig {
    fn place(&self, interface: Option<&Interface>) -> Result<Place, EthernetError> {
        let port = self.port.to_string();
        let own = interface.map_or(&[][..], |it| &it.addresses);
        let preferred = own.iter().find(|it| it.0 == self.preferred).or(own.first()).copied();
        let (address, prefix) =
            self.address.or(preferred).ok_or_else(|| EthernetError::NoAddress(port.clone()))?;
        let mut roads = vec![Road { network: address, prefix, gateway: None }];
        let borrowed = interface.filter(|_| own.iter().any(|it| it.0 == address));
        match self.gateway {
            Some(gateway) if gateway == address || !roads[0].leads_to(gateway) => {
                return Err(EthernetError::Gateway { gateway, address, prefix });
            }
            Some(_) => roads.push(Road { network: address, prefix: 0, gateway: self.gateway }),
            None => roads.extend(borrowed.iter().flat_map(|it| &it.roads)),
        }
        let local = borrowed.map_or(own.iter().map(|it| it.0).collect(), |it| it.local.clone());
        let (borrowed, stations) = (borrowed.is_some(), (PORT..).take(self.stations).collect());
        Ok(Place { port, address, prefix, roads, borrowed, local, stations })
    }

    fn check_mtu(&self, mtu: usize, max: usize) -> Result<(), EthernetError> {
        let min = MIN_MTU + IP_UDP_HEADERS;
        let unfit = || EthernetError::Mtu { port: self.port.to_string(), mtu, min, max };
        (min..=max).contains(&mtu).then_some(()).ok_or_else(unfit)
    }

    fn check_queues(&self, queues: usize) -> Result<(), EthernetError> {
        let (port, needed) = (self.port.to_string(), self.stations);
        (queues >= needed).then_some(()).ok_or(EthernetError::Queues { port, queues, needed })
    }

    /// Finds what is wrong with an interface before DPDK starts.
    fn check(&self, interface: &Interface, mtu: usize, place: &Place) -> Result<(), EthernetError> {
        if self.port.driver != Driver::Xdp {
            return self.check_mtu(mtu, interface.mtu.min(MAX_MTU));
        }
        self.check_mtu(mtu, interface.mtu.min(MAX_XDP_MTU))?;
        let (name, needed) = (self.port.name.clone(), self.stations);
        match sys::receive_queues(&name) {
            // Packets in the other queues go to the kernel, which must then know the address.
            queues if queues > needed && !place.borrowed => {
                Err(EthernetError::UnreadQueues { name, queues, needed })
            }
            queues => self.check_queues(queues),
        }
    }

    /// The device as DPDK names it, the room in a buffer, and the slots in a ring if we choose them.
    fn device(&self, mtu: usize, huge: bool) -> (String, usize, Option<usize>) {
        let (PortName { driver, name, arguments }, queues) = (&self.port, self.stations);
        let room = (mtu.max(USUAL_MTU) + PACKET_MARGIN).next_multiple_of(2048);
        match driver {
            Driver::Packet => {
                // The driver takes slots to lie end to end, so they must fill their blocks.
                let page = rustix::param::page_size();
                let slot = room.next_power_of_two().min(room.next_multiple_of(page));
                let (block, slots) = (slot.max(page), (RING_BYTES / slot).min(1024) / 32 * 32);
                let ring = format!("blocksz={block},framesz={slot},framecnt={slots}");
                let device =
                    format!("net_af_packet0,iface={name},qpairs={queues},{ring}{arguments}");
                (device, slot, Some(slots))
            }
            Driver::Xdp => {
                // A device cannot be given a buffer that straddles two small pages.
                let copy = if huge { "" } else { ",force_copy=1" };
                let device =
                    format!("net_af_xdp0,iface={name},queue_count={queues}{copy}{arguments}");
                (device, (mtu + XDP_MARGIN).max(2048), None)
            }
            Driver::Virtual | Driver::Pci => (format!("{name}{arguments}"), room, None),
        }
    }
}

impl EthernetPort {
    pub(super) fn open(config: &EthernetConfig) -> Result<Self, EthernetError> {
        let EthernetConfig { ref port, stations, ref arguments, .. } = *config;
        let interface = port.is_interface().then(|| Interface::named(&port.name)).transpose()?;
        port.check_access()?;
        let mut place = config.place(interface.as_ref())?;
        let mtu = config.mtu.or(interface.as_ref().map(|it| it.mtu)).unwrap_or(USUAL_MTU);
        match &interface {
            Some(interface) => config.check(interface, mtu, &place)?,
            None => config.check_mtu(mtu, MAX_MTU)?,
        }
        let (driver, huge) = (port.driver, config.huge_pages.unwrap_or(port.driver == Driver::Pci));
        let (ref device, room, slots) = config.device(mtu, huge);
        let device = DeviceConfig { driver, device, queues: stations, room, huge, arguments };
        if huge {
            port.check_huge_pages(BASE_HUGE_MEGABYTES + device.megabytes())?;
        }

        let watch = interface.as_ref().map(|_| kernel::watch(port)).transpose()?;
        let refused = |cause| EthernetError::Dpdk { port: port.to_string(), cause };
        let device = Device::open(&device).map_err(refused)?;
        config.check_queues(device.max_queues())?;
        // An interface keeps the MTU that it has, whatever its driver here admits to.
        let jumbo = (interface.is_none() && mtu > USUAL_MTU).then_some(mtu as u16);
        if jumbo.is_some() {
            config.check_mtu(mtu, device.max_mtu())?;
        }
        let mac = interface.as_ref().map_or(device.mac(), |it| it.mac);
        let depth = slots.unwrap_or(device.slots());
        let promiscuous = interface.as_ref().is_some_and(|it| it.promiscuous);
        let queues = device.start(jumbo, promiscuous, LINK_PATIENCE).map_err(refused);
        if let (Err(_), Driver::Xdp, Some(interface)) = (&queues, driver, &interface) {
            // The driver does not say when another process holds its queue.
            xdp::check_vacant(&port.name, interface.index)?;
        }
        let why = "it has no carrier after 10 s";
        let queues = queues?.ok_or_else(|| EthernetError::Down { port: port.to_string(), why })?;
        let mut sockets = Vec::new();
        if let Some((interface, watch)) = interface.zip(watch) {
            (place.stations, sockets) =
                kernel::attach(port, &interface, place.address, watch, stations)?;
        }
        let path = Path { mtu: mtu - IP_UDP_HEADERS, depth, verifies: true };
        Ok(Self { place, mac, path, queues, sockets })
    }

    /// Where each station is reached.
    pub fn addresses(&self) -> Vec<SocketAddrV4> {
        self.place
            .stations
            .iter()
            .map(|&port| SocketAddrV4::new(self.place.address, port))
            .collect()
    }

    /// What its links can do.
    pub fn path(&self) -> Path {
        self.path
    }

    /// Returns a link for each station, which may go to its own thread. It waits for no peer.
    pub fn connect(self, by_rank: &[Peer]) -> Result<Vec<EthernetLink>, EthernetError> {
        let Self { place, mac, path, queues, sockets } = self;
        let (routes, hops) = place.routes(by_rank)?;
        let inboxes = queues.iter().map(|_| Inbox::new(OwnFrames::new(path.mtu, path.depth)));
        let inboxes = inboxes.collect::<Result<_, _>>().map_err(failed("create an eventfd"))?;
        let shared = Arc::new(Shared { place, mac, path, routes, hops, inboxes });
        let mut sockets = sockets.into_iter();
        let link =
            |(station, queue)| EthernetLink::new(shared.clone(), station, queue, sockets.next());
        let links = queues.into_iter().enumerate().map(link).collect::<Result<_, _>>();
        Ok(links.map_err(failed("watch the port's sockets"))?)
    }
}
