//! Opens the `dpdk` link on a real port.

use std::net::Ipv4Addr;

use hydrant_boot::{NetworkKind, Pages, Plan, Subnet};
use hydrant_offload::Port;
use hydrant_offload::link::ethernet::{
    EthernetConfig, EthernetError, EthernetLink, EthernetPort, Peer, PortName,
};

use super::links::{Contact, Site};
use crate::Result;
use crate::error::{SetupError, setup};

impl SetupError for EthernetError {}

pub(super) struct Opened {
    port: Box<EthernetPort>,
    /// The other members that use the same interface.
    sharers: Vec<u32>,
}

impl Opened {
    pub fn new(site: &Site) -> Result<Self> {
        let (plan, settings) = (&site.plan, site.plan.settings());
        let ports = ports_on(plan, plan.host_of(site.member)).map_err(setup)?;
        let (own, others): (Vec<_>, Vec<_>) = ports.into_iter().partition(|it| it.0 == site.member);
        let (_, port) = own.into_iter().next().expect("this member has stations on the link");
        let sharers = others.iter().filter(|it| it.1.is_same_as(&port)).map(|it| it.0).collect();
        let address = settings.dpdk.address.map(|first| address_of(plan, site.member, first));
        let config = EthernetConfig {
            port,
            stations: site.stations().len(),
            address: address.transpose().map_err(setup)?,
            preferred: site.address,
            gateway: settings.dpdk.gateway,
            mtu: settings.mtu,
            huge_pages: match settings.dpdk.pages {
                Pages::Auto => None,
                pages => Some(pages == Pages::Huge),
            },
            arguments: settings.dpdk.arguments.clone(),
        };
        Ok(Self { port: EthernetLink::open(&config).map_err(setup)?.into(), sharers })
    }

    pub fn contacts(&self) -> Vec<Contact> {
        let mtu = self.port.path().mtu;
        self.port.addresses().into_iter().map(|address| Contact::Socket(address, mtu)).collect()
    }

    pub fn connect(self, site: &Site, contacts: &[Contact]) -> Result<Vec<Port>> {
        let peer = |(address, rank)| Peer {
            address,
            shares_port: self.sharers.contains(&site.plan.member_serving(rank)),
        };
        let peers = Vec::from_iter(site.sockets_by_rank(contacts).into_iter().zip(0..).map(peer));
        Ok(self.port.connect(&peers).map_err(setup)?.into_iter().map(Port::Ethernet).collect())
    }
}

/// The members that have stations on this link, in order.
fn users(plan: &Plan) -> impl Iterator<Item = u32> {
    (0..plan.members()).filter(|&member| {
        !plan.stations_of(member).is_empty() && plan.network(member) == NetworkKind::Ethernet
    })
}

/// Those of one host, each with its port.
fn ports_on(plan: &Plan, host: u32) -> Result<Vec<(u32, PortName)>, String> {
    let members = Vec::from_iter(users(plan).filter(|&member| plan.host_of(member) == host));
    let named = plan.settings().dpdk.ports.iter().map(|it| it.parse::<PortName>());
    let named = named.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let (processes, ports) = (members.len(), named.len());
    if ports != 1 && ports < processes {
        return Err(format!(
            "--dpdk-port names {ports} ports, and this host has {processes} processes on the dpdk \
             link; name one for all, or one for each"
        ));
    }
    let all = Vec::from_iter(members.into_iter().zip(named.into_iter().cycle()));
    for (at, (_, port)) in all.iter().enumerate() {
        let clashes =
            |it: &PortName| it.is_same_as(port) && !(it.is_shareable() && port.is_shareable());
        if all[..at].iter().any(|it| clashes(&it.1)) {
            return Err(format!(
                "{port} serves one process, and this host has {processes} on the dpdk link; name a \
                 port for each with --dpdk-port, give them one engine, or use af_packet"
            ));
        }
    }
    Ok(all)
}

/// A member's address and prefix, counting on from the `first`.
fn address_of(plan: &Plan, member: u32, first: Subnet) -> Result<(Ipv4Addr, u8), String> {
    let nth = |n: usize| Ipv4Addr::from_bits(first.address.to_bits().saturating_add(n as u32));
    let count = users(plan).count();
    let host_bits = u32::MAX.checked_shr(first.prefix.into()).unwrap_or(0);
    // A subnet of more than two keeps its lowest and highest address.
    let kept = |it: Ipv4Addr| host_bits > 1 && [0, host_bits].contains(&(it.to_bits() & host_bits));
    for address in (0..count).map(nth) {
        let problem = match plan.settings().dpdk.gateway {
            _ if !first.contains(address) || kept(address) => "no host's address in that subnet",
            Some(gateway) if gateway == address => "the gateway's",
            _ => continue,
        };
        return Err(format!(
            "--dpdk-address {first} has no room for {count} process(es): {address} is {problem}"
        ));
    }
    Ok((nth(users(plan).take_while(|&it| it != member).count()), first.prefix))
}

#[cfg(test)]
mod tests {
    use hydrant_boot::{LinkKind, Settings};

    use super::*;

    /// Ranks 0, 2 and 3 are on the link.
    fn plan(ports: &str) -> Plan {
        let link = vec![LinkKind::Dpdk, LinkKind::Udp, LinkKind::Dpdk, LinkKind::Dpdk];
        let mut settings = Settings { link, ..Settings::default() };
        settings.dpdk.ports = ports.split(' ').map(String::from).collect();
        settings.dpdk.gateway = Some(Ipv4Addr::new(192, 0, 2, 100));
        Plan::new(4, settings).unwrap()
    }

    #[test]
    fn each_process_on_the_link_gets_a_port_that_it_can_use() {
        let ports = |text| {
            let named = |(member, port): &(u32, PortName)| format!("{member}={port}");
            ports_on(&plan(text), 0).map(|all| Vec::from_iter(all.iter().map(named)).join(" "))
        };
        assert_eq!(ports("af_packet:e").unwrap(), "0=af_packet:e 2=af_packet:e 3=af_packet:e");
        assert_eq!(
            ports("af_xdp:e 1:0.0 net_tap0").unwrap(),
            "0=af_xdp:e 2=0000:01:00.0 3=net_tap0"
        );
        assert!(ports("af_packet:e af_packet:f").unwrap_err().contains("names 2 ports"));
        for text in ["1:0.0", "af_xdp:e", "af_xdp:e af_packet:f af_packet:e"] {
            assert!(ports(text).unwrap_err().contains("serves one process"), "{text}");
        }
    }

    #[test]
    fn addresses_count_on_within_their_subnet() {
        let last = |first: &str| address_of(&plan("af_packet:e"), 3, first.parse().unwrap());
        assert_eq!(last("192.0.2.252/24"), Ok((Ipv4Addr::new(192, 0, 2, 254), 24)));
        assert_eq!(last("192.0.2.255/23").map_err(|_| ()), Ok((Ipv4Addr::new(192, 0, 3, 1), 23)));
        for first in ["192.0.2.253/24", "192.0.2.0/24", "192.0.2.1/32", "192.0.2.99/24"] {
            assert!(last(first).unwrap_err().contains("no room for 3"), "{first}");
        }
    }
}
