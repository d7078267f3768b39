//! Why a port could not be used.

use std::net::Ipv4Addr;

/// Why the link could not be set up on a port.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each says what it is")]
pub enum EthernetError {
    #[error(
        "`{0}` is not a DPDK port: give a PCI address such as 0000:3b:00.0, af_packet:INTERFACE, \
         af_xdp:INTERFACE, or a virtual device such as net_tap0,iface=tap0"
    )]
    Port(String),
    #[error("there is no network interface `{0}`")]
    NoInterface(String),
    #[error("{0} is not an Ethernet interface")]
    NotEthernet(String),
    #[error("there is no PCI device {0}")]
    NoDevice(String),
    #[error(
        "PCI device {device} is bound to {driver}, so DPDK cannot use it; run \
         `dpdk-devbind.py --bind vfio-pci {device}`, or name its interface as af_packet:INTERFACE"
    )]
    Unbound { device: String, driver: String },
    #[error("{port} needs {missing}: run as root, or grant that to the job's programs")]
    Privilege { port: String, missing: String },
    #[error(
        "{port} needs {needed} MiB of huge pages, and {free} MiB are free; reserve more \
         (sysctl vm.nr_hugepages), or use --dpdk-pages small"
    )]
    HugePages { port: String, needed: usize, free: usize },
    #[error("the link of {port} is down: {why}")]
    Down { port: String, why: &'static str },
    #[error("{0} has no IPv4 address: give it one with --dpdk-address ADDRESS/PREFIX")]
    NoAddress(String),
    #[error("{port} cannot carry an MTU of {mtu}: it takes {min} to {max}")]
    Mtu { port: String, mtu: usize, min: usize, max: usize },
    #[error(
        "{port} has {queues} queue(s), and each of {needed} engine cores needs one; lower \
         --engine-cores"
    )]
    Queues { port: String, queues: usize, needed: usize },
    #[error(
        "{name} spreads packets over {queues} queues, and af_xdp would read {needed}; run \
         `ethtool -L {name} combined {needed}`, or use the interface's own address"
    )]
    UnreadQueues { name: String, queues: usize, needed: usize },
    #[error(
        "{0} already has an XDP program, perhaps another job's; use af_packet:{0}, or remove it \
         with `ip link set {0} xdp off`"
    )]
    XdpTaken(String),
    #[error("the gateway {gateway} is not another address in the subnet {address}/{prefix}")]
    Gateway { gateway: Ipv4Addr, address: Ipv4Addr, prefix: u8 },
    #[error(
        "{peer} is outside the subnet {address}/{prefix} of {port}, which has no gateway; give one \
         with --dpdk-gateway"
    )]
    NoRoute { port: String, peer: Ipv4Addr, address: Ipv4Addr, prefix: u8 },
    #[error(
        "a udp rank at {peer} is on this host, where nothing that leaves {port} reaches it; use \
         af_packet or af_xdp without --dpdk-address, or give that rank another --interface"
    )]
    SameHost { port: String, peer: Ipv4Addr },
    #[error(transparent)]
    System(#[from] crate::SystemError),
    #[error("{port}: {cause}")]
    Dpdk { port: String, cause: hydrant_dpdk_sys::Error },
}
