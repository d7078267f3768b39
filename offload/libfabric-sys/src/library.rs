//! Loads libfabric, and keeps it from changing how the program takes signals.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::{mem, ptr};

use crate::Error;
use crate::abi::{Opaque, fi_fabric_attr, fi_info, fid_fabric};

/// The version of the interface that is asked for, which every later library also has.
pub(crate) const VERSION: u32 = 1 << 16 | 17;

type GetInfo = unsafe extern "C" fn(
    u32,
    *const c_char,
    *const c_char,
    u64,
    *const fi_info,
    *mut *mut fi_info,
) -> c_int;

pub(crate) struct Library {
    pub release: (u32, u32),
    pub getinfo: GetInfo,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Library {
    /// Call it inside [`keeping_signals`].
    pub fn get() -> Result<&'static Self, Error> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(|reason| Error::NotLoaded(reason.clone()))
    }

    fn load() -> Result<Self, String> {
        // SAFETY: the name is a C string; each symbol has the signature that the headers give it,
        // and the library is never unloaded.
        unsafe {
            let library = libc::dlopen(c"libfabric.so.1".as_ptr(), libc::RTLD_NOW);
            if library.is_null() {
                return Err(text(libc::dlerror()));
            }
            let version = symbol::<unsafe extern "C" fn() -> u32>(library, c"fi_version")?();
            let release = (version >> 16, version & 0xffff);
            if version < VERSION {
                return Err(format!("this is version {}.{}", release.0, release.1));
            }
            Ok(Self {
                release,
                getinfo: symbol(library, c"fi_getinfo")?,
                dupinfo: symbol(library, c"fi_dupinfo")?,
                freeinfo: symbol(library, c"fi_freeinfo")?,
                fabric: symbol(library, c"fi_fabric")?,
                strerror: symbol(library, c"fi_strerror")?,
            })
        }
    }

    /// Turns a call's negative result into an error.
    pub fn check(&self, code: c_int, action: &str) -> Result<(), Error> {
        if code >= 0 {
            return Ok(());
        }
        // SAFETY: it takes any number, and gives a C string.
        let reason = unsafe { text((self.strerror)(code.saturating_neg())) };
        Err(Error::Refused { action: action.into(), reason })
    }
}

/// # Safety
///
/// `library` is loaded, and `F` is a pointer to a function of the symbol's signature.
unsafe fn symbol<F>(library: Opaque, name: &CStr) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe {
        let found = libc::dlsym(library, name.as_ptr());
        if found.is_null() { Err(text(libc::dlerror())) } else { Ok(mem::transmute_copy(&found)) }
    }
}

/// # Safety
///
/// `string` is a C string, or null.
pub(crate) unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}

/// Takes back the handlers that `work` installs, and has the threads that it starts take no signals.
///
/// PSM's libraries install some as they load, and the `shm` provider with its first endpoint.
pub(crate) fn keeping_signals<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: zeroes are a valid action, which the call only fills in.
    let action = |signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    };
    // SAFETY: zeroes are a valid set, and the calls only read and write those given.
    let mask = unsafe {
        let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
        mask
    };
    let actions = Vec::from_iter((1..32).map(|signal| (signal, action(signal))));
    let result = work();
    for (signal, before) in actions {
        if action(signal).sa_sigaction != before.sa_sigaction {
            // SAFETY: it is the action that the program had.
            unsafe { libc::sigaction(signal, &before, ptr::null_mut()) };
        }
    }
    // SAFETY: it is the mask that this thread had.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut()) };
    result
}
