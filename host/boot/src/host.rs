//! What this host is called, and where it is on the network.

use std::net::Ipv4Addr;

use nix::net::if_::InterfaceFlags;

use crate::Interface;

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
pub(crate) fn addresses() -> Vec<(Ipv4Addr, String)> {
    let all = nix::ifaddrs::getifaddrs().into_iter().flatten();
    let up = all.filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP));
    up.filter_map(|it| Some((it.address?.as_sockaddr_in()?.ip(), it.interface_name))).collect()
}

impl Interface {
    pub(crate) fn has(&self, (address, name): &(Ipv4Addr, String)) -> bool {
        match self {
            Self::Named(wanted) => wanted == name,
            Self::Within(subnet) => subnet.contains(*address),
        }
    }

    /// This host's address there, and the interface's name.
    pub(crate) fn find(&self) -> Result<(Ipv4Addr, String), String> {
        let all = addresses();
        all.iter().find(|it| self.has(it)).cloned().ok_or_else(|| {
            let list =
                Vec::from_iter(all.iter().map(|(address, name)| format!("{name} {address}")));
            format!(
                "no interface that is up has an IPv4 address and matches `{self}` (there are: {})",
                list.join(", ")
            )
        })
    }
}
