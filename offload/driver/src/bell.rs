//! Waking a process whose work arrives through shared memory, which cannot wake anybody.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use hydrant_core::shared::{Sleeper, Waker, Word};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::thread::{MembarrierCommand, membarrier};
use serde::{Deserialize, Serialize};

use crate::error::{SystemError, failed};
use crate::mapping::memory_file;
use crate::{Handle, Mapping};

/// A process's own bell: a shared word that says when it sleeps, and a pipe that it sleeps on.
pub struct Bell {
    sleeper: Sleeper<'static>,
    file: OwnedFd,
    pipe: OwnedFd,
    /// With no writer, the pipe would read as closed.
    _writer: OwnedFd,
    /// `membarrier` works here, so the rare sleeper can pay for the fences of the busy senders.
    fences_others: bool,
}

/// What other processes reach a bell by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BellHandle {
    file: Handle,
    pipe: Handle,
    fences_others: bool,
}

/// Rings another process's bell.
pub struct BellPull {
    waker: Waker<'static>,
    pipe: OwnedFd,
}

fn map_word(file: &OwnedFd) -> Result<&'static Word, SystemError> {
    Ok(&Mapping::new(file, 0, size_of::<Word>() as u64)?.keep().words()[0])
}

impl Bell {
    /// Makes this process's bell. It is quickest before the process has a second thread.
    pub fn new() -> Result<Self, SystemError> {
        let file = memory_file("hydrant-bell", size_of::<Word>() as u64)?;
        let (pipe, writer) =
            pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map_err(failed("make a pipe"))?;
        let fences_others = membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok();
        Ok(Self {
            sleeper: Sleeper::new(map_word(&file)?),
            file,
            pipe,
            _writer: writer,
            fences_others,
        })
    }

    /// What other processes reach it by.
    pub fn handle(&self) -> BellHandle {
        let (file, pipe) = (Handle::of(&self.file), Handle::of(&self.pipe));
        BellHandle { file, pipe, fences_others: self.fences_others }
    }

    /// Gives this process a way to ring `other`, whose owner is waiting for this.
    pub fn reach(&self, other: BellHandle) -> Result<BellPull, SystemError> {
        let waker =
            Waker::new(map_word(&other.file.open()?)?, self.fences_others && other.fences_others);
        // It is open for reading too, so that ringing a process which has exited raises no SIGPIPE.
        Ok(BellPull { waker, pipe: other.pipe.open()? })
    }

    /// Returns false if the fence failed, in which case a ring could be missed.
    pub(crate) fn announce(&mut self) -> bool {
        self.sleeper.announce();
        !self.fences_others || membarrier(MembarrierCommand::GlobalExpedited).is_ok()
    }

    pub(crate) fn retract(&mut self) {
        self.sleeper.retract();
    }

    pub(crate) fn silence(&self) {
        let _ = rustix::io::read(&self.pipe, &mut [0; 1024]);
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }
}

impl BellPull {
    /// Call after making work visible. It costs one load unless the other process sleeps.
    #[inline(always)]
    pub fn ring(&mut self) {
        if self.waker.must_ring() {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        // The only failure is a full pipe, which wakes its reader as well.
        let _ = rustix::io::write(&self.pipe, &[0]);
    }
}
