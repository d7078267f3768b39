//! Picks a provider, and says what it can do and what it demands.

use std::ffi::{CString, c_int};
use std::net::Ipv4Addr;
use std::{iter, ptr};

use crate::Error;
use crate::abi::*;
use crate::library::{Library, VERSION, keeping_signals, text};

/// The best first. `psm3` also claims plain Ethernet, and `shm` reaches one host, so those and any
/// others have to be named.
const PREFERRED: [&str; 8] = ["cxi", "efa", "opx", "psm2", "gni", "verbs", "tcp", "udp"];
/// These listen on a socket, which has to be on the job's address.
const ON_SOCKETS: [&str; 4] = ["tcp", "udp", "net", "sockets"];
const BASIC_MODES: c_int = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
const ALL_MODES: c_int = BASIC_MODES | FI_MR_LOCAL | FI_MR_ENDPOINT;

/// The rules for registering memory that are in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// `FI_MR_LOCAL`: the buffers of this end are registered too.
    pub local: bool,
    /// `FI_MR_VIRT_ADDR`: peers name bytes by address, not by offset.
    pub virtual_addresses: bool,
    /// `FI_MR_PROV_KEY`: the provider picks the keys.
    pub provider_keys: bool,
    /// `FI_MR_ENDPOINT`: a region is bound to its endpoint.
    pub endpoint: bool,
    /// Rules that the provider does not need are followed too, and checked here.
    pub strict: bool,
}

/// What a provider can do, and what it demands.
#[derive(Clone, Debug)]
pub struct Traits {
    /// Its full name, such as `tcp;ofi_rxm`.
    pub name: String,
    /// The major and minor version of its library.
    pub release: (u32, u32),
    /// The device or interface.
    pub domain: String,
    /// The most bytes that it copies in the call.
    pub inject: usize,
    /// The most bytes in any operation.
    pub largest: usize,
    /// The most pieces in a read or a write.
    pub spans: usize,
    /// The most receives that can be posted.
    pub receives: usize,
    /// How it registers memory.
    pub rules: Rules,
    pub(crate) key_bytes: usize,
}

/// A list of descriptions from libfabric.
pub(crate) struct Infos {
    pub library: &'static Library,
    head: *mut fi_info,
}

/// A provider with reliable datagrams and RMA, on one device.
pub struct Provider {
    pub(crate) infos: Infos,
    /// One of those.
    pub(crate) info: *mut fi_info,
    /// What it can do.
    pub traits: Traits,
}

impl Infos {
    fn query(
        library: &'static Library,
        name: Option<&str>,
        address: Option<Ipv4Addr>,
        modes: c_int,
    ) -> Option<Self> {
        let name = name.map(CString::new).transpose().ok()?;
        let node = address.and_then(|address| CString::new(address.to_string()).ok());
        let (node, flags) = node.as_ref().map_or((ptr::null(), 0), |it| (it.as_ptr(), FI_SOURCE));
        // SAFETY: a new description has all its parts, and frees the name with itself.
        unsafe {
            let owner = Self { library, head: (library.dupinfo)(ptr::null()) };
            let hints = owner.head.as_mut()?;
            hints.caps = FI_MSG | FI_RMA;
            hints.mode = FI_CONTEXT | FI_CONTEXT2;
            if modes == FI_MR_BASIC {
                hints.mode |= FI_LOCAL_MR;
            }
            (*hints.ep_attr).r#type = FI_EP_RDM;
            (*hints.tx_attr).op_flags = FI_DELIVERY_COMPLETE;
            let domain = &mut *hints.domain_attr;
            (domain.threading, domain.data_progress) = (FI_THREAD_DOMAIN, FI_PROGRESS_MANUAL);
            (domain.resource_mgmt, domain.mr_mode) = (FI_RM_ENABLED, modes);
            if let Some(name) = name {
                (*hints.fabric_attr).prov_name = libc::strdup(name.as_ptr());
            }
            let mut head = ptr::null_mut();
            let code = (library.getinfo)(VERSION, node, ptr::null(), flags, hints, &mut head);
            (code == 0 && !head.is_null()).then(|| Self { library, head })
        }
    }

    /// Each description with its provider's name.
    fn iter(&self) -> impl Iterator<Item = (*mut fi_info, String)> {
        // SAFETY: the list lives as long as this.
        let next = |info: &*mut fi_info| Some(unsafe { (**info).next }).filter(|it| !it.is_null());
        // SAFETY: as above, and each description has all its parts.
        let named = |info: *mut fi_info| (info, unsafe { text((*(*info).fabric_attr).prov_name) });
        iter::successors(Some(self.head), next).map(named)
    }
}

impl Drop for Infos {
    fn drop(&mut self) {
        // SAFETY: the list is libfabric's, or null, and nothing else owns it.
        unsafe { (self.library.freeinfo)(self.head) };
    }
}

impl Provider {
    /// The provider of this name, or else the best. One that listens on sockets does so on `address`.
    pub fn find(name: Option<&str>, address: Ipv4Addr, strict: bool) -> Result<Self, Error> {
        keeping_signals(|| {
            let library = Library::get()?;
            let names = name.as_ref().map_or(&PREFERRED[..], std::slice::from_ref);
            let found = names.iter().find_map(|name| Self::named(library, name, address, strict));
            found.ok_or_else(|| {
                let all = Infos::query(library, None, None, ALL_MODES);
                let mut found = Vec::from_iter(all.iter().flat_map(Infos::iter).map(|it| it.1));
                found.sort();
                found.dedup();
                let wanted = match name {
                    Some(name) => format!("provider `{name}` on {address}"),
                    None => format!("usable provider on {address}"),
                };
                Error::NoProvider { wanted, found }
            })
        })
    }

    fn named(
        library: &'static Library,
        name: &str,
        address: Ipv4Addr,
        strict: bool,
    ) -> Option<Self> {
        let query = |modes| {
            let anywhere = Infos::query(library, Some(name), None, modes)?;
            let (info, name_found) = anywhere.iter().next()?;
            // SAFETY: it is in the list.
            if !(FI_SOCKADDR..=FI_SOCKADDR_IB).contains(&unsafe { (*info).addr_format }) {
                return Some(anywhere);
            }
            let is_on_sockets = name_found.split(';').any(|part| ON_SOCKETS.contains(&part));
            Infos::query(library, Some(name), Some(address), modes)
                .or((!is_on_sockets).then_some(anywhere))
        };
        // A provider clears the mode bits that it does not need, but cannot refuse part of `BASIC`.
        let infos = strict.then(|| query(FI_MR_BASIC)).flatten().or_else(|| query(ALL_MODES))?;
        // In 2.x `tcp` has reliable datagrams of its own, which save a layer.
        let (info, name) = infos.iter().min_by_key(|(_, found)| found != name)?;
        // SAFETY: it is in the list, and has all its parts.
        let traits = unsafe {
            let (sending, domain) = (&mut *(*info).tx_attr, &*(*info).domain_attr);
            // Only writes need delivery to be confirmed, and they ask for it themselves.
            sending.op_flags = FI_COMPLETION;
            let modes =
                domain.mr_mode | if domain.mr_mode == FI_MR_BASIC { BASIC_MODES } else { 0 };
            let rules = Rules {
                local: strict || modes & FI_MR_LOCAL != 0,
                virtual_addresses: modes & FI_MR_VIRT_ADDR != 0,
                provider_keys: modes & FI_MR_PROV_KEY != 0,
                endpoint: modes & FI_MR_ENDPOINT != 0,
                strict,
            };
            Traits {
                name,
                release: library.release,
                domain: text(domain.name),
                inject: sending.inject_size,
                largest: (*(*info).ep_attr).max_msg_size,
                spans: sending.iov_limit.min(sending.rma_iov_limit).clamp(1, crate::MOST_SPANS),
                receives: (*(*info).rx_attr).size,
                rules,
                key_bytes: domain.mr_key_size,
            }
        };
        Some(Self { infos, info, traits })
    }
}
