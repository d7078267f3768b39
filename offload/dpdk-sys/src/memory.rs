//! External memory: a process's own pages, made known to DPDK. All of it needs DPDK started.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::without_provenance_mut;

use crate::eal::running;
use crate::ffi::Shim;

fn call(address: usize, work: impl FnOnce(Shim, *mut c_void) -> c_int) -> io::Result<c_int> {
    let shim = running().ok_or_else(|| io::Error::other("DPDK has not started"))?;
    match work(shim, without_provenance_mut(address)) {
        error @ ..0 => Err(io::Error::from_raw_os_error(-error)),
        result => Ok(result),
    }
}

/// Registers a range of addresses, whose ends are multiples of 2 MiB above zero. It need not be mapped.
pub fn register_memory(start: usize, len: usize) -> io::Result<()> {
    // SAFETY: DPDK only notes the addresses, under its own lock.
    call(start, |shim, start| unsafe { (shim.register)(start, len) }).map(drop)
}

/// Undoes one [`register_memory`].
pub fn unregister_memory(start: usize, len: usize) -> io::Result<()> {
    // SAFETY: as above.
    call(start, |shim, start| unsafe { (shim.unregister)(start, len) }).map(drop)
}

/// Whether DPDK takes an address for external memory.
pub fn is_registered_memory(address: usize) -> io::Result<bool> {
    // SAFETY: as above.
    call(address, |shim, address| unsafe { (shim.is_registered)(address) }).map(|it| it != 0)
}
