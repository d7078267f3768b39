//! Waiting for descriptors, and signals as descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;

use super::process;

/// Returns how many of `fds` are ready; 0 means that the time is up.
pub fn poll(fds: &mut [PollFd], timeout: Option<Duration>) -> io::Result<usize> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let count = retry_on_intr(|| rustix::event::poll(fds, timeout.as_ref()))?;
    Ok(count)
}

/// Waits until one of `fds` is readable or closed, and says which are.
pub fn readable<const N: usize>(
    fds: [BorrowedFd; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let mut fds = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    poll(&mut fds, timeout)?;
    Ok(fds.map(|fd| !fd.revents().is_empty()))
}

/// Signals that are blocked, in this thread and all that it starts, and read instead.
pub struct Signals(SignalFd);

impl Signals {
    /// The signals that end a job.
    pub fn interruptions() -> io::Result<Self> {
        let mut set = Signal::SIGINT | Signal::SIGTERM;
        // Under nohup, the job outlives its terminal.
        if process::stop_ignoring(Signal::SIGHUP)? {
            process::ignore(Signal::SIGHUP)?;
        } else {
            set.add(Signal::SIGHUP);
        }
        Self::new(set)
    }

    /// The signal that says a child has ended.
    pub fn children() -> io::Result<Self> {
        // While it is ignored, the kernel discards exit statuses.
        process::stop_ignoring(Signal::SIGCHLD)?;
        Self::new(Signal::SIGCHLD.into())
    }

    fn new(set: SigSet) -> io::Result<Self> {
        set.thread_block()?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Self(SignalFd::with_flags(&set, flags)?))
    }

    /// Takes a pending signal, without waiting.
    pub fn take(&self) -> Option<siginfo> {
        self.0.read_signal().ok().flatten()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
