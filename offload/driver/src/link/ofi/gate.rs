//! Keeps a call into the `shm` provider from spinning on a lock that a stopped process holds.
//!
//! In 1.17 it locks an endpoint while its owner polls it and while a peer sends to it, and waits
//! for that lock with no limit. So each endpoint has a gate, taken first, which can be given up on.
//! It guards no memory: the provider's lock still does that.

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::thread;
use std::time::{Duration, Instant};

use hydrant_core::shared::{Pass, Turnstile, Word};
use hydrant_libfabric_sys::Refusal;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::mapping::memory_file;
use crate::{Handle, Mapping, SystemError};

const BYTES: u64 = size_of::<Word>() as u64;
/// Enough for a holder that was only preempted, so that what is flushed has as a rule left.
const PATIENCE: Duration = Duration::from_millis(10);
const SPINS: u32 = 200;

/// One process's view of an endpoint's gate.
pub(super) struct Gate {
    mapping: Mapping,
    process: u32,
    /// The last holder that outlasted our patience. It is not waited for again.
    stuck_at: Cell<Option<u32>>,
}

/// The file of a new gate, which is open.
pub(super) fn create() -> Result<OwnedFd, SystemError> {
    memory_file("hydrant-gate", BYTES)
}

/// Waits briefly for the gate, if the endpoint has one.
#[inline]
pub(super) fn enter(gate: &Option<Gate>) -> Result<Option<Pass<'_>>, Refusal> {
    gate.as_ref().map(|gate| gate.enter().ok_or(Refusal::Busy)).transpose()
}

impl Gate {
    pub fn map(handle: Handle) -> Result<Self, SystemError> {
        let (mapping, process) = (handle.map(0, BYTES)?, std::process::id());
        Ok(Self { mapping, process, stuck_at: Cell::new(None) })
    }

    fn turnstile(&self) -> Turnstile<'_> {
        // SAFETY: the mapping starts on a page, lives as long as this, and is used only so.
        Turnstile(unsafe { Word::from_ptr(self.mapping.extent().at(0).cast()) })
    }

    /// The process that has died inside, if one has.
    fn abandoned_by(&self) -> Option<u32> {
        let is_gone =
            |id: u32| Pid::from_raw(id as i32).map(test_kill_process) == Some(Err(Errno::SRCH));
        // It may have left before it ended.
        self.turnstile()
            .occupant()
            .filter(|&id| is_gone(id) && self.turnstile().occupant() == Some(id))
    }

    /// For the endpoint's owner, who would otherwise be deaf for good and hold up the whole job.
    #[cold]
    pub fn exit_if_abandoned(&self) {
        if let Some(process) = self.abandoned_by() {
            eprintln!(
                "hydrant: process {process} died while it sent to this one, which libfabric's shm provider \
                 cannot outlive before 1.18; use --link shm"
            );
            std::process::abort();
        }
    }

    fn enter(&self) -> Option<Pass<'_>> {
        let turnstile = self.turnstile();
        let (mut spins, mut since) = (0, None);
        loop {
            let holder = match turnstile.try_enter(self.process) {
                Ok(pass) => return Some(pass),
                Err(holder) if self.stuck_at.get() == Some(holder) => return None,
                Err(holder) => holder,
            };
            if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else if since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
                thread::yield_now();
            } else {
                self.stuck_at.set(Some(holder));
                return None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_holder_that_has_died_abandons_it() {
        let file = create().unwrap();
        let gate = Gate::map(Handle::of(&file)).unwrap();
        let mut child = std::process::Command::new("true").spawn().unwrap();
        let pass = gate.turnstile().try_enter(child.id()).unwrap();
        assert_eq!(gate.abandoned_by(), None);
        child.wait().unwrap();
        assert_eq!(gate.abandoned_by(), Some(child.id()));
        drop(pass);
        assert_eq!(gate.abandoned_by(), None);
    }

    #[test]
    fn a_holder_that_stays_is_given_up_on_until_it_leaves() {
        let file = create().unwrap();
        let [holder, other] = [(); 2].map(|()| Gate::map(Handle::of(&file)).ok());
        for _ in 0..2 {
            let pass = enter(&holder).unwrap();
            assert!(pass.is_some());
            assert!(matches!(enter(&other), Err(Refusal::Busy)));
            assert!(matches!(enter(&other), Err(Refusal::Busy)));
            drop(pass);
            assert!(matches!(enter(&other), Ok(Some(_))));
        }
    }
}
