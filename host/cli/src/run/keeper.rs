//! The process between the launcher and the members.
//!
//! It starts the members and reports their exits. When the launcher shuts their socket, or dies,
//! it ends everything below it. If the keeper dies instead, the kernel kills the members and the
//! launcher inherits the rest.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::time::Instant;

use rustix::io::{Errno, read, retry_on_intr, write};
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType, shutdown, socketpair};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, setsid, waitpid};
use serde::{Deserialize, Serialize};

use super::children::Children;
use super::events::readable;
use super::process;

const MAX_REPORT: usize = 16;

/// What became of a member.
#[derive(Serialize, Deserialize)]
pub enum Report {
    NotStarted { member: u32, errno: i32 },
    Exited { member: u32, wait_status: i32 },
}

/// The launcher's hold on the keeper. It is readable when there is a report, and dropping it ends
/// every process of the job.
pub struct Keeper {
    pid: Pid,
    socket: OwnedFd,
    children: Children,
}

impl Keeper {
    /// Forks the keeper, which runs `commands`. It closes `private`, and the launcher gets it back.
    pub fn start<T>(commands: Vec<Command>, private: T) -> io::Result<(Self, T)> {
        let children = Children::adopt()?;
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (socket, keepers_end) = socketpair(family, kind, SocketFlags::CLOEXEC, None)?;
        let Some(pid) = process::fork()? else {
            drop((private, socket, children));
            std::process::exit(keep(commands, &keepers_end).is_err().into());
        };
        let keeper = Self { pid, socket, children };
        Ok((keeper, private))
    }

    /// Waits for a report. `None` means that the keeper is gone.
    pub fn report(&mut self) -> Option<Report> {
        let mut bytes = [0; MAX_REPORT];
        let length = retry_on_intr(|| read(&self.socket, &mut bytes)).ok()?;
        postcard::from_bytes(&bytes[..length]).ok()
    }
}

impl AsFd for Keeper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = shutdown(&self.socket, Shutdown::Both);
        // Whoever stopped the ranks may have stopped the keeper too.
        let _ = kill_process(self.pid, Signal::CONT);
        let ended = retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
        if !matches!(ended, Ok(Some((_, status))) if status.exit_status() == Some(0)) {
            let _ = self.children.sweep();
        }
    }
}

/// The keeper's whole life. It inherits the launcher's blocked signals, and never reads them.
fn keep(commands: Vec<Command>, socket: &OwnedFd) -> io::Result<()> {
    // Its own name spares it from `killall hydrant`.
    rustix::thread::set_name(c"hydrant-keeper")?;
    let mut watch = Watch { socket, children: Children::adopt()?, members: HashMap::new() };
    let outcome = watch.serve(commands);
    watch.children.sweep().and(outcome)
}

struct Watch<'a> {
    socket: &'a OwnedFd,
    children: Children,
    members: HashMap<Pid, u32>,
}

impl Watch<'_> {
    /// Returns when the job is to end.
    fn serve(&mut self, commands: Vec<Command>) -> io::Result<()> {
        for (member, command) in (0..).zip(commands) {
            match process::spawn_dependant(command) {
                Ok(pid) => self.members.insert(pid, member),
                Err(error) => {
                    let errno = error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
                    self.send(&Report::NotStarted { member, errno });
                    return Ok(());
                }
            };
            // A large job takes a while to start, and may fail meanwhile.
            if !self.step(Some(Instant::now()))? {
                return Ok(());
            }
        }
        // The members stay in the launcher's process group, where the terminal serves them. The
        // keeper leaves, so as to outlive a SIGKILL to that group. It takes a new session, not just
        // a group, or the kernel would send SIGHUP to the group if the ranks' exit orphaned it.
        setsid()?;
        while self.step(None)? {}
        Ok(())
    }

    /// Reports any exits, and returns whether the job goes on.
    fn step(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let [over, exits] = readable([self.socket.as_fd(), self.children.as_fd()], deadline)?;
        if exits {
            for (pid, status) in self.children.reap() {
                if let Some(member) = self.members.remove(&pid) {
                    let wait_status = status.as_raw();
                    self.send(&Report::Exited { member, wait_status });
                }
            }
        }
        Ok(!over)
    }

    fn send(&self, report: &Report) {
        let mut bytes = [0; MAX_REPORT];
        let bytes = postcard::to_slice(report, &mut bytes).expect("a report is three numbers");
        // This fails only once the socket is shut, which the next step sees.
        let _ = retry_on_intr(|| write(self.socket, bytes));
    }
}
