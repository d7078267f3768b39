//! Loads the embedded shim, and binds the calls of `shim/shim.h`.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::Error;

/// A shim, as the build script left it.
struct Image {
    bytes: &'static [u8],
    /// Why there are no bytes, if so.
    absence: &'static str,
    loaded: OnceLock<Result<Shim, String>>,
}

macro_rules! image {
    ($name:literal) => {
        Image {
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".so")),
            absence: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".txt")),
            loaded: OnceLock::new(),
        }
    };
}

/// A `struct rte_mbuf *`.
pub(crate) type Buffer = *mut c_void;
/// A `struct rte_mempool *`.
pub(crate) type Pool = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bytes {
    pub data: *const u8,
    pub len: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Packet {
    pub data: *const u8,
    pub len: u16,
    pub verified: u8,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Facts {
    pub mac: [u8; 6],
    pub max_mtu: u16,
    pub queues: u16,
    pub slots: u16,
    pub sums: u8,
}

macro_rules! calls {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[derive(Clone, Copy)]
        pub(crate) struct Shim {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        fn bind(library: *mut c_void) -> Result<Shim, String> {
            Ok(Shim {$($name: {
                type Call = unsafe extern "C" fn($($argument),*) $(-> $result)?;
                let name = concat!("hy_", stringify!($name), "\0");
                // SAFETY: `library` came from `dlopen`, and the name ends in a NUL.
                let symbol = unsafe { libc::dlsym(library, name.as_ptr().cast()) };
                if symbol.is_null() {
                    return Err(loader_error());
                }
                // SAFETY: the header declares it with this signature, and it is never unloaded.
                unsafe { std::mem::transmute::<*mut c_void, Call>(symbol) }
            },)*})
        }
    };
}

calls! {
    start(c_int, *mut *mut c_char, c_int) -> c_int;
    take_log(*mut u8, usize) -> usize;
    park_interrupts() -> c_int;
    register(*mut c_void, usize) -> c_int;
    unregister(*mut c_void, usize) -> c_int;
    is_registered(*mut c_void) -> c_int;
    pool_create(c_uint, u16, c_int, *mut Pool) -> c_int;
    alloc(Pool, u16, *mut Buffer) -> *mut u8;
    free(*mut Buffer, u16);
    port_open(*const c_char, *const c_char, Pool) -> c_int;
    port_is_up(u16) -> c_int;
    rx(u16, *mut Buffer, *mut Bytes, u16) -> u16;
    tx(u16, *mut Buffer, u16) -> u16;
    use_own_xdp_program();
    device_find(*const c_char, *const c_char) -> c_int;
    device_describe(u16, *mut Facts) -> c_int;
    device_start(u16, *const Pool, u16, u16, c_int) -> c_int;
    queue_rx(u16, u16, *mut Buffer, *mut Packet, u16) -> u16;
    queue_tx(u16, u16, *mut Buffer, u16, c_int) -> u16;
}

/// The shim that has only memif and af_packet, and so starts quickly.
pub(crate) fn lean() -> Result<Shim, Error> {
    static LEAN: Image = image!("lean");
    LEAN.shim()
}

/// The shim that has every driver of the system's.
pub(crate) fn full() -> Result<Shim, Error> {
    static FULL: Image = image!("full");
    FULL.shim()
}

impl Image {
    fn shim(&self) -> Result<Shim, Error> {
        if self.bytes.is_empty() {
            return Err(Error::NotBuilt { reason: self.absence });
        }
        let loaded = self.loaded.get_or_init(|| load(self.bytes)).clone();
        loaded.map_err(|reason| Error::NotLoaded { reason })
    }
}

fn load(image: &'static [u8]) -> Result<Shim, String> {
    let file =
        image_file(image).map_err(|error| format!("no memory file for the shim: {error}"))?;
    evict(image);
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let path = CString::new(path).map_err(|error| error.to_string())?;
    // SAFETY: the path is a C string, and the object's constructors only fill DPDK's own tables.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
    if library.is_null() {
        return Err(loader_error());
    }
    // The loader knows objects by path, so no other one may ever get this descriptor's number.
    let _ = file.into_raw_fd();
    bind(library)
}

/// Takes the whole pages of a constant that will not be read again out of resident memory.
fn evict(constant: &'static [u8]) {
    let page = rustix::param::page_size();
    let rest = constant.get(constant.as_ptr().align_offset(page)..).unwrap_or_default();
    // SAFETY: the pages are the program's file's, unchanged, so they come back if they are read.
    unsafe {
        libc::madvise(
            rest.as_ptr().cast_mut().cast(),
            rest.len() / page * page,
            libc::MADV_DONTNEED,
        )
    };
}

fn image_file(image: &[u8]) -> io::Result<File> {
    let create = |flags| memfd_create(c"hydrant-dpdk", MemfdFlags::CLOEXEC | flags);
    // Kernels since 6.3 may require the flag, and older ones refuse it.
    let mut file = File::from(create(MemfdFlags::EXEC).or_else(|_| create(MemfdFlags::empty()))?);
    file.write_all(image)?;
    Ok(file)
}

fn loader_error() -> String {
    // SAFETY: `dlerror` has no preconditions.
    let text = unsafe { libc::dlerror() };
    if text.is_null() {
        return "the loader gave no reason".into();
    }
    // SAFETY: it is a C string, valid until this thread next calls the loader.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().into_owned()
}
