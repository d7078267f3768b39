//! Decides, once, which way each rank's frames go.

use std::net::{Ipv4Addr, SocketAddrV4};

use super::EthernetError;
use super::arp::Hops;

/// Where a rank's station is.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// What it listens on.
    pub address: SocketAddrV4,
    /// Whether it is another process's, on the very interface that this process uses.
    pub shares_port: bool,
}

/// A line of a routing table.
#[derive(Clone, Copy)]
pub(super) struct Road {
    pub network: Ipv4Addr,
    pub prefix: u8,
    pub gateway: Option<Ipv4Addr>,
}

impl Road {
    pub(super) fn leads_to(&self, address: Ipv4Addr) -> bool {
        (address.to_bits() ^ self.network.to_bits()).leading_zeros() >= self.prefix.into()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// To one of this process's stations.
    Station(usize),
    Kernel(SocketAddrV4),
    Wire {
        hop: usize,
        to: SocketAddrV4,
    },
}

/// A process's place on its network.
pub(super) struct Place {
    pub port: String,
    pub address: Ipv4Addr,
    pub prefix: u8,
    /// Of two that are equally narrow, the first is taken.
    pub roads: Vec<Road>,
    /// Whether the address is also the kernel's.
    pub borrowed: bool,
    /// Addresses of this host that the wire does not lead to, beside loopback's.
    pub local: Vec<Ipv4Addr>,
    /// The UDP port of each station.
    pub stations: Vec<u16>,
}

impl Place {
    pub(super) fn routes(&self, by_rank: &[Peer]) -> Result<(Vec<Route>, Hops), EthernetError> {
        let direct = by_rank.iter().map(|&peer| self.direct(peer));
        let direct = direct.collect::<Result<Vec<_>, _>>()?;
        let wired = by_rank.iter().zip(&direct).filter(|it| it.1.is_none());
        let hops = wired.map(|it| self.next_hop(it.0.address)).collect::<Result<_, _>>()?;
        let hops = Hops::new(hops);
        let route = |(peer, direct): (&Peer, Option<Route>)| match direct {
            Some(route) => Ok::<_, EthernetError>(route),
            None => {
                let hop = hops.find(self.next_hop(peer.address)?).expect("it was just added");
                Ok(Route::Wire { hop, to: peer.address })
            }
        };
        Ok((by_rank.iter().zip(direct).map(route).collect::<Result<_, _>>()?, hops))
    }

    /// The way to a peer, if that is not the wire.
    fn direct(&self, Peer { address, shares_port }: Peer) -> Result<Option<Route>, EthernetError> {
        let peer = *address.ip();
        let station = self.stations.iter().position(|&port| port == address.port());
        let local = peer.is_loopback() || self.local.contains(&peer);
        Ok(match station.filter(|_| peer == self.address) {
            Some(station) => Some(Route::Station(station)),
            None if shares_port => {
                Some(Route::Kernel(SocketAddrV4::new(Ipv4Addr::LOCALHOST, address.port())))
            }
            None if local && self.borrowed => Some(Route::Kernel(address)),
            None if local => return Err(EthernetError::SameHost { port: self.port.clone(), peer }),
            None => None,
        })
    }

    fn next_hop(&self, to: SocketAddrV4) -> Result<Ipv4Addr, EthernetError> {
        let (peer, &Self { address, prefix, .. }) = (*to.ip(), self);
        match self.roads.iter().rev().filter(|it| it.leads_to(peer)).max_by_key(|it| it.prefix) {
            Some(road) => Ok(road.gateway.unwrap_or(peer)),
            None => Err(EthernetError::NoRoute { port: self.port.clone(), peer, address, prefix }),
        }
    }
}
