//! The one switch between real atomics and loom's.

#[cfg(not(loom))]
use core::sync::atomic;
pub(crate) use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

#[cfg(target_has_atomic = "64")]
pub(crate) use atomic::AtomicU64;
pub(crate) use atomic::{AtomicUsize, fence};
#[cfg(loom)]
use loom::sync::atomic;

/// The only atomic that processes share. Some cards have no wider one.
pub type Word = atomic::AtomicU32;
