//! A port as the user names it, and what it needs of the machine.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use hydrant_dpdk_sys::Driver;
use rustix::thread::{CapabilitySet, capabilities};

use super::EthernetError;
use crate::error::failed;

/// The kernel drivers that hand a device over, and those that share it with DPDK.
const USABLE_DRIVERS: [&str; 6] =
    ["vfio-pci", "igb_uio", "uio_pci_generic", "mlx4_core", "mlx5_core", "mana"];

/// A PCI address, `af_packet:INTERFACE`, `af_xdp:INTERFACE` or a virtual device's name. Arguments
/// for its driver may follow, each after a comma.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortName {
    pub(super) driver: Driver,
    /// The interface, the whole PCI address, or the virtual device.
    pub(super) name: String,
    /// Empty, or from the first comma on.
    pub(super) arguments: String,
}

impl PortName {
    /// Whether several processes can use it at once.
    pub fn is_shareable(&self) -> bool {
        self.driver == Driver::Packet
    }

    /// Whether both name one interface or device.
    pub fn is_same_as(&self, other: &Self) -> bool {
        // Each process has virtual devices of its own, which only their arguments tell apart.
        self.name == other.name
            && (self.driver != Driver::Virtual || self.arguments == other.arguments)
    }

    pub(super) fn is_interface(&self) -> bool {
        matches!(self.driver, Driver::Packet | Driver::Xdp)
    }

    /// Finds what DPDK would only report as a port that is not there.
    pub(super) fn check_access(&self) -> Result<(), EthernetError> {
        match self.driver {
            Driver::Pci => self.check_binding(),
            Driver::Packet | Driver::Xdp => self.check_privilege(),
            Driver::Virtual => Ok(()),
        }
    }

    fn check_binding(&self) -> Result<(), EthernetError> {
        let (device, dir) = (self.name.clone(), Path::new("/sys/bus/pci/devices").join(&self.name));
        if !dir.exists() {
            return Err(EthernetError::NoDevice(device));
        }
        let link = fs::read_link(dir.join("driver")).unwrap_or_default();
        match link.file_name().and_then(|name| name.to_str()).unwrap_or("no driver") {
            driver if USABLE_DRIVERS.contains(&driver) => Ok(()),
            driver => Err(EthernetError::Unbound { device, driver: driver.into() }),
        }
    }

    fn check_privilege(&self) -> Result<(), EthernetError> {
        let held = capabilities(None).map_err(failed("read this process's privileges"))?.effective;
        let may_load = held.intersects(CapabilitySet::BPF | CapabilitySet::SYS_ADMIN);
        let needs = [
            ("CAP_NET_RAW", held.contains(CapabilitySet::NET_RAW)),
            // DPDK sets the interface's flags whenever it starts a port.
            ("CAP_NET_ADMIN", held.contains(CapabilitySet::NET_ADMIN)),
            ("CAP_BPF", may_load || self.driver != Driver::Xdp),
        ];
        match Vec::from_iter(needs.iter().filter(|it| !it.1).map(|it| it.0)).join(" and ") {
            missing if missing.is_empty() => Ok(()),
            missing => Err(EthernetError::Privilege { port: self.to_string(), missing }),
        }
    }

    pub(super) fn check_huge_pages(&self, needed: usize) -> Result<(), EthernetError> {
        let kilobytes = |size: fs::DirEntry| {
            let name = size.file_name().into_string().ok()?;
            let page: usize = name.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
            let free = fs::read_to_string(size.path().join("free_hugepages")).ok()?;
            Some(page * free.trim().parse::<usize>().ok()?)
        };
        let sizes = fs::read_dir("/sys/kernel/mm/hugepages").into_iter().flatten().flatten();
        match sizes.filter_map(kilobytes).sum::<usize>() >> 10 {
            free if free >= needed => Ok(()),
            free => Err(EthernetError::HugePages { port: self.to_string(), needed, free }),
        }
    }
}

/// As the kernel writes it, with the domain that a user may leave out.
fn pci_address(text: &str) -> Option<String> {
    let (rest, function) = text.split_once('.')?;
    let numbers = rest.split(':').chain([function]).map(|it| u32::from_str_radix(it, 16).ok());
    let (domain, bus, device, function) = match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, device, function] => (0, bus, device, function),
        [domain, bus, device, function] => (domain, bus, device, function),
        _ => return None,
    };
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}

impl FromStr for PortName {
    type Err = EthernetError;

    fn from_str(text: &str) -> Result<Self, EthernetError> {
        let (head, arguments) = text.split_at(text.find(',').unwrap_or(text.len()));
        let (driver, name) = match (head.split_once(':'), pci_address(head)) {
            (_, Some(address)) => (Driver::Pci, address),
            (Some(("af_packet", name)), _) if !name.is_empty() => (Driver::Packet, name.into()),
            (Some(("af_xdp", name)), _) if !name.is_empty() => (Driver::Xdp, name.into()),
            // Every driver's name has one, and that of an interface, given by mistake, seldom does.
            (None, _) if head.contains('_') => (Driver::Virtual, head.into()),
            _ => return Err(EthernetError::Port(text.into())),
        };
        Ok(Self { driver, name, arguments: arguments.into() })
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.driver {
            Driver::Packet => write!(f, "af_packet:{}", self.name),
            Driver::Xdp => write!(f, "af_xdp:{}", self.name),
            Driver::Virtual | Driver::Pci => f.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_port_is_recognised() {
        for (text, driver, name, arguments) in [
            ("3B:0.1", Driver::Pci, "0000:3b:00.1", ""),
            ("0001:3b:00.0,mprq_en=1", Driver::Pci, "0001:3b:00.0", ",mprq_en=1"),
            ("af_packet:eth0.7", Driver::Packet, "eth0.7", ""),
            ("af_xdp:e0,busy_budget=8", Driver::Xdp, "e0", ",busy_budget=8"),
            (
                "net_tap0,mac=02:00:00:00:00:01",
                Driver::Virtual,
                "net_tap0",
                ",mac=02:00:00:00:00:01",
            ),
        ] {
            let expected = PortName { driver, name: name.into(), arguments: arguments.into() };
            assert_eq!(text.parse::<PortName>().unwrap(), expected);
        }
        for text in ["", "eth0", "af_packet:", "af_pocket:eth0", "3b:00", "0:0:0:0.0", "../x"] {
            assert!(text.parse::<PortName>().is_err(), "{text}");
        }
    }
}
