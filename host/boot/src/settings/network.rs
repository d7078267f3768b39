//! The settings that say where on a network a job is, and how its link is driven.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Pages, Registration, ValueError};

/// An address with the length of its network's prefix, as in `192.0.2.7/24`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Subnet {
    pub address: Ipv4Addr,
    pub prefix: u8,
}

/// Which of its addresses each host uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interface {
    /// The first of the interface with this name.
    Named(String),
    /// The first in this subnet.
    Within(Subnet),
}

/// How the `ofi` link uses libfabric.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OfiSettings {
    /// Its name, or `None` for the best that there is.
    pub provider: Option<String>,
    /// How memory is registered.
    pub registration: Registration,
}

/// How the `dpdk` link uses a real port. With none, it joins processes by memif.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DpdkSettings {
    /// One for all of a host's processes, or one for each.
    pub ports: Vec<String>,
    /// That of the job's first process on this link. The others count on from it.
    pub address: Option<Subnet>,
    /// The way out of the subnet.
    pub gateway: Option<Ipv4Addr>,
    /// What packets are kept in.
    pub pages: Pages,
    /// More arguments for DPDK's EAL.
    pub arguments: Vec<String>,
}

impl Subnet {
    /// Whether `address` has the same prefix.
    pub fn contains(self, address: Ipv4Addr) -> bool {
        (address.to_bits() ^ self.address.to_bits()).leading_zeros() >= self.prefix.into()
    }
}

pub(super) fn address(text: &str) -> Result<Ipv4Addr, ValueError> {
    text.parse().map_err(|_| ValueError(format!("`{text}` is not an IPv4 address")))
}

impl FromStr for Subnet {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let parsed = text.split_once('/').and_then(|(address, prefix)| {
            let prefix = prefix.parse().ok().filter(|&bits| bits <= 32)?;
            Some(Self { address: address.parse().ok()?, prefix })
        });
        let problem = || format!("`{text}` is not an IPv4 address and prefix, as in 192.0.2.1/24");
        parsed.ok_or_else(|| ValueError(problem()))
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix)
    }
}

impl FromStr for Interface {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        /// Linux's limit.
        const LONGEST_NAME: usize = 15;
        if text.contains('/') || text.parse::<Ipv4Addr>().is_ok() {
            text.parse().map(Self::Within)
        } else if (1..=LONGEST_NAME).contains(&text.len()) && !text.contains(char::is_whitespace) {
            Ok(Self::Named(text.to_owned()))
        } else {
            Err(ValueError(format!("`{text}` is neither an interface's name nor a subnet")))
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.pad(name),
            Self::Within(subnet) => subnet.fmt(f),
        }
    }
}
