//! Opens a link for each of a member's stations, and connects it to the others'.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::time::Duration;

use hydrant_boot::{BootError, Bootstrap, NetworkKind, Plan};
use hydrant_core::card;
use hydrant_offload::link::ofi::SharedName;
use hydrant_offload::link::{
    DpdkConfig, DpdkLink, DpdkMesh, IP_UDP_HEADERS, MAX_DPDK_STATIONS, ShmLink, UdpLink,
};
use hydrant_offload::{BellPull, Handle, Port};
use serde::{Deserialize, Serialize};

use super::{ethernet, ofi};
use crate::Result;
use crate::error::setup;

const CONNECT_LIMIT: Duration = Duration::from_secs(60);
const _: () = assert!(hydrant_boot::MAX_DPDK_STATIONS as usize == MAX_DPDK_STATIONS);

/// Where a member is, in its job and on its host.
pub(super) struct Site {
    pub plan: Plan,
    pub member: u32,
    /// The host's address on the interface that the job uses, which on one host is loopback's.
    pub address: Ipv4Addr,
    pub interface: String,
    /// As [`Bootstrap::name`] and [`Bootstrap::key`].
    pub job_name: u64,
    pub key: u64,
}

/// How to reach a station.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Contact {
    Mailbox(Handle),
    /// With the most bytes in a frame.
    Socket(SocketAddrV4, usize),
    Memif,
    /// The `ofi` link's own bytes.
    Fabric(Vec<u8>),
}

/// The links of a member's stations.
pub(super) enum Unconnected {
    /// It has no station.
    None,
    Shm(Vec<ShmLink>),
    Udp(Vec<UdpLink>),
    Dpdk(Box<DpdkMesh>, usize),
    Ethernet(ethernet::Opened),
    Ofi(ofi::Opened),
}

impl Site {
    pub fn survey(boot: &mut Bootstrap) -> Result<Self, BootError> {
        let ((address, interface), plan) = (boot.survey()?, boot.plan().clone());
        let (member, job_name, key) = (boot.member(), boot.name(), boot.key());
        Ok(Self { plan, member, address, interface, job_name, key })
    }

    /// Refuses stations whose frames differ in size, since any may have to take any other's.
    pub fn check_mtus(&self, contacts: &[Contact]) -> Result<()> {
        let sizes = (0..).zip(contacts).filter_map(|(station, contact)| match contact {
            Contact::Socket(_, frame) => Some((frame + IP_UDP_HEADERS, station)),
            _ => None,
        });
        let on = |station: u32| self.plan.describe(self.plan.member_of_station(station));
        match sizes.clone().min().zip(sizes.max()) {
            Some(((least, one), (most, other))) if least != most => Err(setup(format!(
                "the MTU is {least} for {} and {most} for {}: make them equal, or give --mtu {least}",
                on(one),
                on(other)
            ))),
            _ => Ok(()),
        }
    }

    /// This member's.
    pub fn stations(&self) -> Range<u32> {
        self.plan.stations_of(self.member)
    }

    pub fn stations_by_rank(&self) -> impl Iterator<Item = u32> {
        (0..self.plan.ranks()).map(|rank| self.plan.station_of(rank))
    }

    /// Where each rank's frames go, given every station's contact.
    pub fn sockets_by_rank(&self, contacts: &[Contact]) -> Vec<SocketAddrV4> {
        let socket = |station: u32| match contacts.get(station as usize) {
            Some(&Contact::Socket(address, _)) => address,
            _ => SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0),
        };
        self.stations_by_rank().map(socket).collect()
    }
}

impl Unconnected {
    pub fn open(site: &Site) -> Result<Self> {
        let (own, mtu) = (site.stations(), site.plan.settings().mtu);
        Ok(match site.plan.network(site.member) {
            _ if own.is_empty() => Self::None,
            NetworkKind::Shm => {
                Self::Shm(own.map(|_| ShmLink::new().map_err(setup)).collect::<Result<_>>()?)
            }
            NetworkKind::Udp => {
                let bind =
                    |mtu| UdpLink::bind_to(site.address, &site.interface, mtu).map_err(setup);
                let open = |_| match bind(mtu)? {
                    link if site.plan.has_cards()
                        && link.path().mtu + IP_UDP_HEADERS > card::MTU =>
                    {
                        bind(Some(card::MTU))
                    }
                    link => Ok(link),
                };
                Self::Udp(own.map(open).collect::<Result<_>>()?)
            }
            NetworkKind::Dpdk => {
                let config = DpdkConfig {
                    job_name: site.job_name,
                    secret: site.key,
                    own: own.start as usize..own.end as usize,
                    stations: site.plan.stations() as usize,
                    station_of: site.stations_by_rank().map(|station| station as u16).collect(),
                    mtu,
                };
                Self::Dpdk(DpdkLink::open(config).map_err(setup)?.into(), own.len())
            }
            NetworkKind::Ethernet => Self::Ethernet(ethernet::Opened::new(site)?),
            NetworkKind::Ofi => Self::Ofi(ofi::Opened::new(site)?),
        })
    }

    pub fn contacts(&self) -> Vec<Contact> {
        match self {
            Self::None => Vec::new(),
            Self::Shm(links) => links.iter().map(|it| Contact::Mailbox(it.handle())).collect(),
            Self::Udp(links) => {
                links.iter().map(|it| Contact::Socket(it.address(), it.path().mtu)).collect()
            }
            Self::Dpdk(_, stations) => vec![Contact::Memif; *stations],
            Self::Ethernet(opened) => opened.contacts(),
            Self::Ofi(opened) => opened.contacts(),
        }
    }

    /// The files that peers open while they connect.
    pub fn shared_names(&self) -> Vec<SharedName> {
        if let Self::Ofi(opened) = self { opened.shared_names() } else { Vec::new() }
    }

    /// There is a contact for every station of the job. So there is a bell, if it has one host.
    pub fn connect(
        self,
        site: &Site,
        contacts: &[Contact],
        mut bells: impl FnMut() -> Result<Vec<BellPull>>,
    ) -> Result<Vec<Port>> {
        match self {
            Self::None => Ok(Vec::new()),
            Self::Shm(links) => {
                let mailbox = |contact: &Contact| match contact {
                    Contact::Mailbox(handle) => Some(*handle),
                    _ => None,
                };
                let connect = |(own, mut link): (u32, ShmLink)| {
                    let stations = contacts.iter().filter_map(mailbox).zip(bells()?).collect();
                    link.connect(own, stations, site.stations_by_rank().collect())
                        .map_err(setup)?;
                    Ok(Port::Shm(link))
                };
                site.stations().zip(links).map(connect).collect()
            }
            Self::Udp(mut links) => {
                links.iter_mut().for_each(|link| link.route(site.sockets_by_rank(contacts)));
                Ok(links.into_iter().map(Port::Udp).collect())
            }
            Self::Dpdk(mesh, _) => {
                let links = mesh.connect(CONNECT_LIMIT).map_err(setup)?;
                links.into_iter().map(|link| Ok(Port::Dpdk(link, bells()?))).collect()
            }
            Self::Ethernet(opened) => opened.connect(site, contacts),
            Self::Ofi(opened) => opened.connect(site, contacts),
        }
    }
}
