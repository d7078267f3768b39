//! An endpoint with all that it stands on: opening it, its peers, its memory and sleeping on it.

use std::ffi::c_int;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{self, null_mut};

use crate::abi::*;
use crate::library::{Library, keeping_signals};
use crate::{Error, Provider, Traits};

/// No provider's addresses are longer.
const LONGEST_NAME: usize = 256;

/// A reliable-datagram endpoint, with a domain and a completion queue of its own.
pub struct Endpoint {
    library: &'static Library,
    pub(crate) traits: Traits,
    fabric: *mut fid_fabric,
    domain: *mut fid_domain,
    av: *mut fid_av,
    pub(crate) cq: *mut fid_cq,
    pub(crate) ep: *mut fid_ep,
    fd: Option<RawFd>,
    /// It starts at random, since a key is all that a stranger would need to reach a region.
    next_key: u64,
}

// SAFETY: `FI_THREAD_DOMAIN` lets any thread use a domain, one at a time, and this owns its own.
unsafe impl Send for Endpoint {}

/// Registered memory. It stays so until [`Endpoint::deregister`].
pub struct Region {
    mr: *mut fid_mr,
    pub(crate) descriptor: Opaque,
    pub(crate) range: Range<usize>,
    /// What peers reach it with.
    pub key: u64,
    /// What they call its first byte.
    pub base: u64,
}

// SAFETY: it is used only through its endpoint.
unsafe impl Send for Region {}

/// # Safety
///
/// `object` is null, or open and not used again.
unsafe fn close<T>(object: *mut T) {
    let object = object.cast::<fid>();
    if !object.is_null() {
        // SAFETY: the caller's promise, and every object starts with a `fid`.
        unsafe { ((*(*object).ops).close)(object) };
    }
}

/// # Safety
///
/// Both are open.
unsafe fn bind<T, U>(object: *mut T, to: *mut U, flags: u64) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { ((*(*object.cast::<fid>()).ops).bind)(object.cast(), to.cast(), flags) }
}

/// # Safety
///
/// `object` is open, and `argument` is what the command takes.
unsafe fn control<T>(object: *mut T, command: c_int, argument: Opaque) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { ((*(*object.cast::<fid>()).ops).control)(object.cast(), command, argument) }
}

impl Endpoint {
    /// Opens one for so many `peers`, with room for so many `operations` under way.
    pub fn open(provider: &Provider, peers: usize, operations: usize) -> Result<Self, Error> {
        let mut endpoint = Self {
            library: provider.infos.library,
            traits: provider.traits.clone(),
            fabric: null_mut(),
            domain: null_mut(),
            av: null_mut(),
            cq: null_mut(),
            ep: null_mut(),
            fd: None,
            next_key: RandomState::new().hash_one(0),
        };
        // SAFETY: the description is the provider's own.
        keeping_signals(|| unsafe { endpoint.build(provider.info, peers, operations) })?;
        Ok(endpoint)
    }

    /// # Safety
    ///
    /// `info` is a whole description, and nothing is open yet.
    unsafe fn build(
        &mut self,
        info: *mut fi_info,
        peers: usize,
        operations: usize,
    ) -> Result<(), Error> {
        let (library, name, none) = (self.library, self.traits.name.clone(), null_mut());
        let check = |code, action: &str| library.check(code, &format!("{action} on `{name}`"));
        // SAFETY: each object is used only once it is open, and zeroes are the default attributes.
        unsafe {
            check((library.fabric)((*info).fabric_attr, &mut self.fabric, none), "open a fabric")?;
            let open_domain = (*(*self.fabric).ops).domain;
            check(open_domain(self.fabric, info, &mut self.domain, none), "open a domain")?;
            let (domain, ops) = (self.domain, *(*self.domain).ops);

            let kind = (*(*info).domain_attr).av_type;
            let mut table = fi_av_attr { r#type: kind, count: peers, ..std::mem::zeroed() };
            check((ops.av_open)(domain, &mut table, &mut self.av, none), "keep addresses")?;

            let queue =
                fi_cq_attr { size: operations, format: FI_CQ_FORMAT_MSG, ..std::mem::zeroed() };
            let mut open_queue = |wait_obj| {
                (ops.cq_open)(domain, &mut fi_cq_attr { wait_obj, ..queue }, &mut self.cq, none)
            };
            if open_queue(FI_WAIT_FD) == 0 {
                let mut fd: RawFd = -1;
                let code = control(self.cq, FI_GETWAIT, (&raw mut fd).cast());
                self.fd = (code == 0 && fd >= 0).then_some(fd);
            } else {
                check(open_queue(FI_WAIT_NONE), "open a completion queue")?;
            }

            check((ops.endpoint)(domain, info, &mut self.ep, none), "open an endpoint")?;
            check(bind(self.ep, self.av, 0), "give an endpoint its addresses")?;
            check(bind(self.ep, self.cq, FI_SEND | FI_RECV), "give an endpoint its queue")?;
            check(control(self.ep, FI_ENABLE, none), "enable an endpoint")
        }
    }

    /// What its provider can do.
    pub fn traits(&self) -> &Traits {
        &self.traits
    }

    /// What others pass to [`meet`](Self::meet).
    pub fn name(&self) -> Result<Vec<u8>, Error> {
        let (mut name, mut len) = (vec![0; LONGEST_NAME], LONGEST_NAME);
        // SAFETY: the endpoint is open, and the call writes at most `len` bytes.
        let code =
            unsafe { ((*(*self.ep).cm).getname)(self.ep.cast(), name.as_mut_ptr(), &mut len) };
        name.truncate(len);
        self.library.check(code, "name an endpoint").map(|()| name)
    }

    /// Gives the number by which the endpoint of this name is reached. It makes no connection.
    pub fn meet(&mut self, name: &[u8]) -> Result<u64, Error> {
        // The provider knows how long its addresses are, whatever this one's length is.
        let (mut padded, mut peer) = ([0; LONGEST_NAME + 1], FI_ADDR_UNSPEC);
        padded.iter_mut().zip(name).take(LONGEST_NAME).for_each(|(to, from)| *to = *from);
        // SAFETY: the table is open, and the call reads one address and writes one number.
        let count = unsafe {
            ((*(*self.av).ops).insert)(self.av, padded.as_ptr(), 1, &mut peer, 0, null_mut())
        };
        let code = if count == 0 { -libc::EADDRNOTAVAIL } else { count };
        self.library.check(code, "take a peer's address").map(|()| peer)
    }

    /// Registers `len` bytes at `start`, for this end's use and, if it is `public`, for peers'.
    /// A failure gives libfabric's code, which [`explain`](Self::explain) takes.
    ///
    /// # Safety
    ///
    /// Public memory may be read and written whenever the endpoint is, until it is deregistered.
    pub unsafe fn register(
        &mut self,
        start: usize,
        len: usize,
        public: bool,
    ) -> Result<Region, c_int> {
        let Traits { rules, key_bytes, .. } = self.traits;
        if rules.strict && !is_mapped(start, len) {
            return Err(-libc::EFAULT);
        }
        let remote = if public { FI_REMOTE_READ | FI_REMOTE_WRITE } else { 0 };
        let access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | remote;
        self.next_key = self.next_key.wrapping_add(1);
        // The highest key stands for none.
        let key = self.next_key & u64::MAX >> (65 - 8 * key_bytes.clamp(1, 8));
        let key = if rules.provider_keys { 0 } else { key };
        let (mut mr, first) = (null_mut(), ptr::with_exposed_provenance_mut(start));
        // SAFETY: the domain is open, and the region is used only once it is.
        unsafe {
            let register = (*(*self.domain).mr).reg;
            match register(self.domain.cast(), first, len, access, 0, key, 0, &mut mr, null_mut()) {
                0 => {}
                code => return Err(code),
            }
            if rules.endpoint {
                let bound = bind(mr, self.ep, 0);
                let code = if bound == 0 { control(mr, FI_ENABLE, null_mut()) } else { bound };
                if code != 0 {
                    close(mr);
                    return Err(code);
                }
            }
            let base = if rules.virtual_addresses { start as u64 } else { 0 };
            let range = start..start.saturating_add(len);
            Ok(Region { mr, descriptor: (*mr).mem_desc, range, key: (*mr).key, base })
        }
    }

    /// Ends a registration.
    ///
    /// # Safety
    ///
    /// It is this endpoint's.
    pub unsafe fn deregister(&mut self, region: Region) {
        // SAFETY: the caller's promise, and it is given up.
        unsafe { close(region.mr) };
    }

    /// The error of a call that gave `code`.
    pub fn explain(&self, code: c_int, action: &str) -> Error {
        self.library.check(code.min(-1), action).expect_err("the code is negative")
    }

    /// Readable when there may be work, once [`may_sleep`](Self::may_sleep) has said yes.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open for as long as the queue is.
        self.fd.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Arms the descriptor, or says that there is work already.
    pub fn may_sleep(&mut self) -> bool {
        let mut queue = self.cq.cast();
        // SAFETY: the fabric and the queue are open, and the queue has a descriptor.
        self.fd.is_none()
            || unsafe { ((*(*self.fabric).ops).trywait)(self.fabric, &mut queue, 1) } as isize
                != -FI_EAGAIN
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // SAFETY: each is closed before what it stands on. One that is still in use refuses.
        unsafe {
            close(self.ep);
            close(self.cq);
            close(self.av);
            close(self.domain);
            close(self.fabric);
        }
    }
}

fn is_mapped(start: usize, len: usize) -> bool {
    // SAFETY: `sysconf` has no preconditions, and this kind of `msync` only checks the range.
    unsafe {
        let within = start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let first = ptr::without_provenance_mut(start - within);
        libc::msync(first, len.saturating_add(within), libc::MS_ASYNC) == 0
    }
}
