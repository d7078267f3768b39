//! Memory files, and mappings of them.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::ptr;

use hydrant_core::shared::Region;
use rustix::fs::{self, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use serde::{Deserialize, Serialize};

use crate::Extent;
use crate::error::{SystemError, failed};

/// A descriptor, as another process of the same user on this machine can open it.
///
/// Going through `/proc` leaves no name behind, and needs only bytes from a bootstrap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handle {
    process: u32,
    descriptor: i32,
}

impl Handle {
    pub(crate) fn of(fd: &OwnedFd) -> Self {
        Self { process: std::process::id(), descriptor: fd.as_raw_fd() }
    }

    /// Its owner must be waiting for this, or the number could by now mean something else.
    pub(crate) fn open(self) -> Result<OwnedFd, SystemError> {
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        fs::open(path, OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())
            .map_err(failed("open another process's shared memory through /proc"))
    }
}

/// A sparse, zeroed file in memory. It cannot shrink, so no mapping of it can lose its pages.
pub(crate) fn memory_file(name: &str, len: u64) -> Result<OwnedFd, SystemError> {
    let create = || -> rustix::io::Result<OwnedFd> {
        let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        // Past this limit the kernel sends a signal rather than an error.
        if rustix::process::getrlimit(rustix::process::Resource::Fsize)
            .current
            .is_some_and(|it| it < len)
        {
            return Err(rustix::io::Errno::FBIG);
        }
        fs::ftruncate(&file, len)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
        Ok(file)
    };
    create().map_err(failed("create shared memory"))
}

/// Part of a memory file, mapped until dropped.
pub struct Mapping {
    start: *mut u8,
    len: usize,
}

impl Mapping {
    pub(crate) fn new(file: impl AsFd, offset: u64, len: u64) -> Result<Self, SystemError> {
        let map = || -> io::Result<Self> {
            let size = fs::fstat(&file)?.st_size as u64;
            if offset.checked_add(len).is_none_or(|end| end > size) {
                return Err(io::Error::other("the range is outside its file"));
            }
            let len = usize::try_from(len).map_err(io::Error::other)?;
            let access = ProtFlags::READ | ProtFlags::WRITE;
            // SAFETY: the kernel picks the place, so no existing memory is affected.
            let start = unsafe {
                mm::mmap(ptr::null_mut(), len.max(1), access, MapFlags::SHARED, &file, offset)?
            };
            Ok(Self { start: start.cast(), len })
        };
        map().map_err(failed("map shared memory"))
    }

    /// Where it is, for as long as it lives.
    pub fn extent(&self) -> Extent {
        Extent { start: self.start, len: self.len as u64 }
    }

    /// Keeps it until the process ends, which is how long a job lasts.
    pub fn keep(self) -> Region<'static> {
        let mapping = std::mem::ManuallyDrop::new(self);
        // SAFETY: it starts on a page, and is never unmapped.
        unsafe { Region::new(mapping.start, mapping.len) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole of a mapping that nothing else owns.
        let _ = unsafe { mm::munmap(self.start.cast(), self.len.max(1)) };
    }
}
