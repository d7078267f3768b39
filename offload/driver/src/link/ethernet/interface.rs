//! What the kernel knows of an interface.

use std::fs;
use std::net::Ipv4Addr;

use super::EthernetError;
use super::routes::Road;
use super::sys::{self, Listed};
use crate::error::failed;

/// An Ethernet interface whose link is up.
pub(super) struct Interface {
    pub index: u32,
    pub mac: [u8; 6],
    pub mtu: usize,
    pub promiscuous: bool,
    /// Each with its prefix.
    pub addresses: Vec<(Ipv4Addr, u8)>,
    /// Those of the whole host.
    pub local: Vec<Ipv4Addr>,
    pub roads: Vec<Road>,
}

impl Interface {
    pub(super) fn named(name: &str) -> Result<Self, EthernetError> {
        let (mut link, mut addresses, mut local) = (None, Vec::new(), Vec::new());
        for (label, listed) in sys::interfaces().map_err(failed("list the network interfaces"))? {
            // A further address may have a label, as in `eth0:1`.
            let ours = label.split(':').next() == Some(name);
            match listed {
                Listed::Link { index, kind, flags, mac } if ours => {
                    link = Some((index, kind, flags, mac));
                }
                Listed::Link { .. } => {}
                Listed::Address { address, prefix } => {
                    local.push(address);
                    addresses.extend(ours.then_some((address, prefix)));
                }
            }
        }
        let (index, kind, flags, mac) = link.ok_or(EthernetError::NoInterface(name.into()))?;
        let has = |flag| flags & flag as u32 != 0;
        let down = |why| Err(EthernetError::Down { port: name.into(), why });
        if kind != libc::ARPHRD_ETHER {
            return Err(EthernetError::NotEthernet(name.into()));
        } else if !has(libc::IFF_UP) {
            return down("the interface is switched off");
        } else if !has(libc::IFF_LOWER_UP) {
            return down("it has no carrier");
        }
        let mtu = sys::mtu_of(name).map_err(failed("read the interface's MTU"))?;
        let table = fs::read_to_string("/proc/thread-self/net/route");
        let roads = roads(&table.map_err(failed("read the routing table"))?, name);
        Ok(Self { index, mac, mtu, promiscuous: has(libc::IFF_PROMISC), addresses, local, roads })
    }
}

/// The routes through one interface, which the kernel lists best first.
fn roads(table: &str, name: &str) -> Vec<Road> {
    let address =
        |hex| u32::from_str_radix(hex, 16).ok().map(|it| Ipv4Addr::from(it.to_ne_bytes()));
    let road = |line| match Vec::from_iter(str::split_whitespace(line))[..] {
        [interface, network, gateway, _, _, _, _, mask, ..] if interface == name => Some(Road {
            network: address(network)?,
            prefix: address(mask)?.to_bits().leading_ones() as u8,
            gateway: Some(address(gateway)?).filter(|it| !it.is_unspecified()),
        }),
        _ => None,
    };
    table.lines().filter_map(road).collect()
}
