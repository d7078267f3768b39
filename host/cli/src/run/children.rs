//! Reaps this process's descendants, and ends them all.
//!
//! A subreaper inherits every orphan below it, even one in a session of its own, so killing its
//! children until it has none leaves nobody. Only children are ever signalled: their ids cannot be
//! reused before they are reaped.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpid, kill_process,
    set_child_subreaper, wait, waitid, waitpid,
};

use super::events::{Signals, readable};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);
/// How long to wait for the killed, which may be stuck in the kernel.
const GIVE_UP: Duration = Duration::from_secs(10);

/// Readable when a child may have ended.
pub struct Children {
    signals: Signals,
    /// Children from before the job, such as the reader in a shell's `> >(tee log)`.
    strangers: Vec<Pid>,
}

impl Children {
    pub fn adopt() -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        Ok(Self { signals: Signals::children()?, strangers: list()? })
    }

    /// The children that have ended since the last call, the earliest first.
    pub fn reap(&self) -> Vec<(Pid, WaitStatus)> {
        // `wait` goes by order of birth, but a pending SIGCHLD names the child that raised it.
        let earliest = self
            .signals
            .take()
            .and_then(|info| Pid::from_raw(info.ssi_pid as i32))
            .and_then(|pid| waitpid(Some(pid), WaitOptions::NOHANG).ok()?);
        let others = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?);
        earliest.into_iter().chain(others).collect()
    }

    /// Ends every descendant, and waits until they are gone.
    pub fn sweep(&self) -> io::Result<()> {
        let start = Instant::now();
        let mut warned = HashSet::new();
        loop {
            self.reap();
            let polite = start.elapsed() < GRACE;
            let mut waiting = false;
            for pid in list()? {
                if self.strangers.contains(&pid) {
                    continue;
                }
                // A child that has changed user cannot be signalled, so it is not waited for.
                waiting |= if !polite {
                    kill_process(pid, Signal::KILL).is_ok()
                } else if warned.insert(pid) {
                    let _ = kill_process(pid, Signal::TERM);
                    kill_process(pid, Signal::CONT).is_ok()
                } else {
                    true
                };
            }
            if !waiting || start.elapsed() >= GIVE_UP {
                return Ok(());
            }
            let deadline = start + if polite { GRACE } else { GIVE_UP };
            readable([self.as_fd()], Some(deadline))?;
        }
    }
}

impl AsFd for Children {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signals.as_fd()
    }
}

/// Not every kernel has `/proc/PID/task/TID/children`, so this asks about each process in turn.
pub fn list() -> io::Result<Vec<Pid>> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, peek).is_err() {
        return Ok(Vec::new());
    }
    Ok(fs::read_dir("/proc")?
        .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
        .filter(|&pid| waitid(WaitId::Pid(pid), peek).is_ok())
        .collect())
}
