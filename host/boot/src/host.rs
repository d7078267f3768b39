//! What this host is called, and where it is on the network.

use std::net::Ipv4Addr;

use nix::ifaddrs::InterfaceAddress;
use nix::net::if_::InterfaceFlags;

use crate::{Interface, Subnet};

/// What `hostname` prints.
pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// The same for processes that share processors, whatever containers they are in.
pub(crate) fn machine() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name())
}

/// The same for processes that can open each other's memory and talk on loopback.
pub(crate) fn identity() -> String {
    let namespace = |kind| std::fs::read_link(format!("/proc/self/ns/{kind}")).unwrap_or_default();
    format!("{} {:?} {}", machine().trim(), ["net", "pid"].map(namespace), host_name())
}

/// The IPv4 addresses of the interfaces that are up, each with its interface's name.
pub(crate) fn addresses() -> Vec<(Subnet, String)> {
    let all = nix::ifaddrs::getifaddrs().into_iter().flatten();
    let up = all.filter(|it| it.flags.contains(InterfaceFlags::IFF_UP));
    let describe = |it: InterfaceAddress| {
        let prefix = it.netmask?.as_sockaddr_in()?.ip().to_bits().leading_ones() as u8;
        Some((Subnet { address: it.address?.as_sockaddr_in()?.ip(), prefix }, it.interface_name))
    };
    up.filter_map(describe).collect()
}

/// If the interfaces cannot be listed, it is taken to be up.
pub fn is_loopback_down() -> bool {
    let wanted = InterfaceFlags::IFF_LOOPBACK | InterfaceFlags::IFF_UP;
    nix::ifaddrs::getifaddrs().is_ok_and(|mut all| all.all(|it| !it.flags.contains(wanted)))
}

impl Interface {
    pub(crate) fn has(&self, (own, name): &(Subnet, String)) -> bool {
        match self {
            Self::Named(wanted) => wanted == name,
            Self::Within(subnet) => subnet.contains(own.address),
        }
    }

    /// This host's address there, and the interface's name.
    pub(crate) fn find(&self) -> Result<(Ipv4Addr, String), String> {
        let all = addresses();
        all.iter().find(|it| self.has(it)).map(|(own, name)| (own.address, name.clone())).ok_or_else(|| {
            let list =
                Vec::from_iter(all.iter().map(|(address, name)| format!("{name} {address}")));
            format!(
                "no interface that is up has an IPv4 address and matches `{self}` (there are: {})",
                list.join(", ")
            )
        })
    }
}
