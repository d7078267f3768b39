//! The one switch between real atomics and loom's.

#[cfg(not(loom))]
use core::sync::atomic;
pub(crate) use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

pub(crate) use atomic::{AtomicPtr, fence};
#[cfg(loom)]
use loom::sync::atomic;

/// The only atomic that is shared. Some cards have no wider one.
pub type Word = atomic::AtomicU32;
