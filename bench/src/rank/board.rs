//! Memory that a job's ranks share behind Hydrant's back, whatever their link.
//!
//! It carries orders and meetings, which must not depend on what is measured, and the shm floors.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use hydrant::Job;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::WORDS;
use crate::Result;

const MOST_RANKS: usize = 64;

/// A word alone in a pair of cache lines, since processors fetch them in pairs.
#[repr(align(128))]
pub struct Word(AtomicU64);

impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Release);
    }
}

/// What one rank writes.
pub struct Seat {
    pub meetings: Word,
    pub pid: Word,
    /// For whatever a trial has to tell the others.
    pub note: Word,
}

#[repr(C)]
pub struct Board {
    /// First, so that it starts a page as a segment does.
    pub data: [AtomicU64; WORDS],
    pub trial: Word,
    pub count: Word,
    /// For the trials that take one.
    pub size: Word,
    /// A line's speed depends on its address, so rounds use different ones.
    pub lines: [Word; 61],
    pub seats: [Seat; MOST_RANKS],
}

impl Board {
    /// *Collective.*
    pub fn share(job: &Job) -> Result<&'static Self> {
        if !(2..=MOST_RANKS).contains(&(job.ranks() as usize)) {
            return Err(format!("this needs `hydrant run` and 2 to {MOST_RANKS} ranks").into());
        }
        // Every rank makes one, and all use rank 0's.
        let own = File::from(memfd_create("board", MemfdFlags::CLOEXEC)?);
        own.set_len(size_of::<Self>() as u64)?;
        let places = job.attach::<[u32; 2]>(1)?;
        places.local()[0].set([std::process::id(), own.as_raw_fd() as u32]);
        job.barrier()?;
        let [pid, fd] = job.read(places.at(0, 0))?;
        let file = File::options().read(true).write(true).open(format!("/proc/{pid}/fd/{fd}"))?;
        job.barrier()?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping overlaps nothing. It is a whole `Board`, starts a page and is never
        // unmapped, and any bytes are a value of the atomics that a board is made of.
        Ok(unsafe {
            &*mmap(ptr::null_mut(), size_of::<Self>(), access, MapFlags::SHARED, file, 0)?.cast()
        })
    }

    /// A plain store. Ranks take turns at `data`, with a meeting or a flag between them.
    #[inline(always)]
    pub fn store(&self, index: usize, value: u64) {
        // SAFETY: the word is writable through its cell, and this process has no other user of it.
        unsafe { self.data[index].as_ptr().write_volatile(value) }
    }

    /// A `memcpy` over `data`, from `start` on.
    #[inline(always)]
    pub fn copy(&self, start: usize, source: &[u64]) {
        let target = self.data[start..][..source.len()].as_ptr().cast::<u64>().cast_mut();
        // SAFETY: as for `store`; and nothing lends `data` as plain words, so they do not overlap.
        unsafe { ptr::copy_nonoverlapping(source.as_ptr(), target, source.len()) }
    }
}
