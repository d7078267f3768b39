//! Finds the door that the launcher left open in this process.

use std::env;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::BootError;
use crate::door::{FD_VARIABLE, ID_VARIABLE, identity};

static TAKEN: AtomicBool = AtomicBool::new(false);

/// A copy of the door, or `None` if no launcher started this process. It can be had only once.
pub(crate) fn take_door() -> Result<Option<OwnedFd>, BootError> {
    let Some(text) = env::var_os(FD_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    if TAKEN.load(Ordering::Relaxed) {
        return Err(BootError::AlreadyJoined);
    }
    let text = text.to_string_lossy();
    let missing = || BootError::NotInherited(text.to_string());
    let number: RawFd = text.parse().ok().filter(|n| *n >= 0).ok_or_else(missing)?;
    let expected = env::var(ID_VARIABLE).map_err(|_| missing())?;

    // SAFETY: the number is not -1. Until it is known to be the door it is only given to `fstat`,
    // which changes nothing and fails on a closed descriptor. Nothing in this process owns the
    // door, so nothing closes it.
    let inherited = unsafe { BorrowedFd::borrow_raw(number) };
    if identity(inherited).ok() != Some(expected) {
        return Err(missing());
    }
    fcntl_setfd(inherited, FdFlags::CLOEXEC).map_err(|error| BootError::Io(error.into()))?;
    let door = inherited.try_clone_to_owned().map_err(BootError::Io)?;
    // Two threads may both get here; the hub then turns the second away.
    TAKEN.store(true, Ordering::Relaxed);
    Ok(Some(door))
}
