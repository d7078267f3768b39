//! Memory files, and mappings of them.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::ptr;

use hydrant_core::shared::Region;
use rustix::fs::{self, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

use crate::Extent;
use crate::error::{SystemError, failed};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// A descriptor, as another process of the same user on this machine can open it.
///
/// Going through `/proc` leaves no name behind, and needs only bytes from a bootstrap.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handle {
    pub(crate) process: u32,
    pub(crate) descriptor: u32,
}

impl Handle {
    pub(crate) fn of(fd: &OwnedFd) -> Self {
        Self { process: std::process::id(), descriptor: fd.as_raw_fd() as u32 }
    }

    pub(crate) fn process(self) -> u32 {
        self.process
    }

    /// Another descriptor of the same process.
    pub fn sibling(self, descriptor: u32) -> Self {
        Self { descriptor, ..self }
    }

    /// The caller makes sure that its owner had not closed it, as the number could then mean anything.
    pub(crate) fn open(self) -> Result<OwnedFd, SystemError> {
        // On the stack, since a collective may be the first to need a segment.
        let mut path = io::Cursor::new([0; 32]);
        write!(path, "/proc/{}/fd/{}", self.process, self.descriptor).expect("two numbers fit");
        fs::open(
            &path.get_ref()[..path.position() as usize],
            OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY,
            Mode::empty(),
        )
        .map_err(failed("open another process's shared memory through /proc"))
    }

    /// Maps part of the file, on the same condition as opening it.
    pub fn map(self, offset: u64, len: u64) -> Result<Mapping, SystemError> {
        Mapping::new(self.open()?, offset, len)
    }
}

/// The largest file that this process may make. Past it the kernel sends a signal, not an error.
pub(crate) fn largest_file() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

/// A sparse, zeroed file in memory. It cannot shrink, so no mapping of it can lose its pages.
pub(crate) fn memory_file(name: &str, len: u64) -> Result<OwnedFd, SystemError> {
    let create = || -> rustix::io::Result<OwnedFd> {
        let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        if len > largest_file() {
            return Err(rustix::io::Errno::FBIG);
        }
        fs::ftruncate(&file, len)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
        Ok(file)
    };
    create().map_err(failed("create shared memory"))
}

/// Part of a file, or private memory, mapped until dropped.
pub struct Mapping {
    extent: Extent,
    /// In whole blocks, since huge pages cannot be unmapped in part.
    mapped: usize,
}

impl Mapping {
    pub(crate) fn new(file: impl AsFd, offset: u64, len: u64) -> Result<Self, SystemError> {
        let map = || -> io::Result<Self> {
            let status = fs::fstat(&file)?;
            if offset.checked_add(len).is_none_or(|end| end > status.st_size as u64) {
                return Err(io::Error::other("the range is outside its file"));
            }
            let len = usize::try_from(len).map_err(io::Error::other)?;
            let mapped = len.max(1).next_multiple_of((status.st_blksize as usize).max(1));
            // SAFETY: the kernel picks the place, so no existing memory is affected.
            let start = unsafe {
                mm::mmap(ptr::null_mut(), mapped, READ_WRITE, MapFlags::SHARED, &file, offset)?
            };
            Ok(Self { extent: Extent::new(start.cast(), len), mapped })
        };
        map().map_err(failed("map shared memory"))
    }

    /// Zeroes that only this process has.
    pub fn private(len: usize) -> Result<Self, SystemError> {
        let (mapped, flags) = (len.max(1), MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel picks the place, so no existing memory is affected.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), mapped, READ_WRITE, flags) };
        Ok(Self { extent: Extent::new(start.map_err(failed("map memory"))?.cast(), len), mapped })
    }

    /// Where it is, for as long as it lives.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub(crate) fn region(&self) -> Region<'_> {
        // SAFETY: it starts on a page, and stays mapped while it is borrowed.
        unsafe { Region::new(self.extent.at(0), self.extent.len as usize) }
    }

    /// Keeps it until the process ends, which is how long a job lasts.
    pub fn keep(self) -> Region<'static> {
        let Extent { len, .. } = self.extent;
        // SAFETY: it starts on a page, and is never unmapped.
        unsafe { Region::new(ManuallyDrop::new(self).extent.at(0), len as usize) }
    }

    /// Lets go of the file, and leaves private zeroes at its addresses for good.
    ///
    /// Threads reach mapped segments with no lock, so one may be in the middle of a copy.
    pub fn retire(self) {
        let (mapping, flags) =
            (ManuallyDrop::new(self), MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
        // SAFETY: the range is ours, and stays readable and writable whether or not this works.
        let _ = unsafe {
            mm::mmap_anonymous(mapping.extent.at(0).cast(), mapping.mapped, READ_WRITE, flags)
        };
    }

    /// Takes its pages from one NUMA node.
    pub(crate) fn bind_to_node(&self, node: u32) -> Result<(), SystemError> {
        const BIND: usize = 2;
        let mut nodes = [0 as libc::c_ulong; 16];
        let bits = libc::c_ulong::BITS;
        let word = nodes.get_mut((node / bits) as usize);
        word.into_iter().for_each(|word| *word = 1 << (node % bits));
        let most = nodes.len() * bits as usize + 1;
        // SAFETY: it reads the mask, and changes only where this mapping's pages will come from.
        match unsafe {
            libc::syscall(
                libc::SYS_mbind,
                self.extent.at(0),
                self.mapped,
                BIND,
                nodes.as_ptr(),
                most,
                0,
            )
        } {
            0 => Ok(()),
            _ => Err(failed("take memory from that NUMA node")(io::Error::last_os_error())),
        }
    }

    /// Makes all its pages resident.
    pub(crate) fn prefault(&self) -> Result<(), SystemError> {
        // SAFETY: it changes no contents.
        unsafe {
            mm::madvise(
                self.extent.at(0).cast(),
                self.extent.len as usize,
                Advice::LinuxPopulateWrite,
            )
        }
        .map_err(failed("make a segment's pages resident"))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole of a mapping that nothing else owns.
        let _ = unsafe { mm::munmap(self.extent.at(0).cast(), self.mapped) };
    }
}
