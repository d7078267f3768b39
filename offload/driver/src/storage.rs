//! The memory behind a segment that other processes can map.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use hydrant_core::shared::Backing;
use rustix::fs::{self, FallocateFlags, FileType, MemfdFlags, Mode, OFlags};

use crate::error::{SystemError, failed};
use crate::mapping::largest_file;
use crate::{Arena, Extent, Mapping};

/// Where a segment's pages come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A part of the rank's arena that no segment has had, so that a late store misses this one.
    Arena(&'a Arena, u64),
    /// The system's reserve of huge pages.
    HugePages,
    /// The start of a file, which is made or lengthened as needed and never shortened.
    File(&'a Path),
}

/// A segment's file and its owner's mapping.
pub struct Storage {
    file: Arc<OwnedFd>,
    offset: u64,
    /// The bytes to free with the segment, which for a user's file is none.
    transient: u64,
    mapping: Mapping,
}

impl Storage {
    /// Makes `len` bytes.
    pub fn new(
        source: Source,
        len: u64,
        numa_node: Option<u32>,
        prefault: bool,
    ) -> Result<Self, SystemError> {
        let (file, offset, transient) = match source {
            Source::Arena(arena, offset) => {
                (arena.file(), offset, len.next_multiple_of(crate::SEGMENT_ALIGN))
            }
            Source::HugePages => {
                let (file, size) = huge_file(len).map_err(failed("make a file of huge pages"))?;
                (file.into(), 0, size)
            }
            Source::File(path) => {
                (user_file(path, len).map_err(failed("open the segment's file"))?.into(), 0, 0)
            }
        };
        let mapping = Mapping::new(&file, offset, len).map_err(|error| match source {
            Source::HugePages => error.during("reserve huge pages (see vm.nr_hugepages)"),
            _ => error,
        })?;
        numa_node.map_or(Ok(()), |node| mapping.bind_to_node(node))?;
        let storage = Self { file, offset, transient, mapping };
        match if prefault { storage.mapping.prefault() } else { Ok(()) } {
            Ok(()) => Ok(storage),
            Err(error) => {
                storage.delete();
                Err(error)
            }
        }
    }

    /// Where it is in this process. Those addresses stay valid after [`delete`](Self::delete).
    pub fn extent(&self) -> Extent {
        self.mapping.extent()
    }

    /// Where other processes find it.
    pub fn backing(&self) -> Backing {
        Backing::File {
            descriptor: self.file.as_raw_fd() as u32,
            offset: self.offset,
            len: self.extent().len,
        }
    }

    /// Frees its memory, however many processes still map it. A user's file keeps its contents.
    pub fn delete(self) {
        self.mapping.retire();
        if self.transient > 0 {
            // If this fails, the pages go with the last mapping.
            let _ = fs::fallocate(
                &self.file,
                FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                self.offset,
                self.transient,
            );
        }
    }
}

fn huge_file(len: u64) -> io::Result<(OwnedFd, u64)> {
    let file = fs::memfd_create("hydrant-huge", MemfdFlags::CLOEXEC | MemfdFlags::HUGETLB)?;
    let size = len.max(1).next_multiple_of(fs::fstat(&file)?.st_blksize as u64);
    if size > largest_file() {
        return Err(rustix::io::Errno::FBIG.into());
    }
    fs::ftruncate(&file, size)?;
    Ok((file, size))
}

fn user_file(path: &Path, len: u64) -> io::Result<OwnedFd> {
    let open = || -> io::Result<OwnedFd> {
        let flags =
            OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = fs::open(path, flags, Mode::from_raw_mode(0o666))?;
        let (status, system) = (fs::fstat(&file)?, fs::fstatvfs(&file)?);
        if FileType::from_raw_mode(status.st_mode) != FileType::RegularFile {
            return Err(io::Error::other("it is not a regular file"));
        }
        // Checked first, since a failed `fallocate` keeps what it got.
        let lacking = len.saturating_sub(512 * status.st_blocks as u64);
        if system.f_blocks > 0 && lacking > system.f_bavail.saturating_mul(system.f_frsize) {
            return Err(rustix::io::Errno::NOSPC.into());
        }
        if len > largest_file() {
            return Err(rustix::io::Errno::FBIG.into());
        }
        // Taking the blocks now makes a full disk an error here, not a SIGBUS later.
        match if len == 0 { Ok(()) } else { fs::fallocate(&file, FallocateFlags::empty(), 0, len) }
        {
            Err(rustix::io::Errno::OPNOTSUPP) => {
                fs::ftruncate(&file, len.max(status.st_size as u64))?
            }
            other => other?,
        }
        Ok(file)
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))
}
