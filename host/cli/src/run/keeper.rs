//! The process between the launcher and the members.
//!
//! It starts a node's members, reports their exits, and says now and then that it is there. When the
//! launcher shuts their socket, or dies, it ends everything below it. If the keeper dies instead,
//! the kernel kills the members and the launcher inherits the rest.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::{Duration, Instant};

use hydrant_boot::RANK_VARIABLE;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use rustix::process::{Pid, Signal, kill_process, setsid};
use serde::{Deserialize, Serialize};

use super::children::{self, Children};
use super::events::readable;
use super::process;

/// Every report takes so many bytes. The other way go the numbers of members to kill.
pub const REPORT_BYTES: usize = 16;

/// What a keeper says.
#[derive(Serialize, Deserialize)]
pub enum Report {
    NotStarted { member: u32, errno: i32 },
    Exited { member: u32, wait_status: i32 },
    Alive,
}

/// The keeper's whole life. It inherits the launcher's blocked signals, and never reads them.
pub fn keep(
    commands: Vec<(u32, Command)>,
    socket: &OwnedFd,
    pulse: Option<Duration>,
) -> io::Result<()> {
    // Its own name spares it from `killall hydrant`.
    rustix::thread::set_name(c"hydrant-keeper")?;
    let mut watch = Watch {
        socket,
        children: Children::adopt()?,
        members: HashMap::new(),
        condemned: Vec::new(),
    };
    let outcome = watch.serve(commands, pulse);
    watch.children.sweep().and(outcome)
}

struct Watch<'a> {
    socket: &'a OwnedFd,
    children: Children,
    members: HashMap<Pid, u32>,
    condemned: Vec<u32>,
}

impl Watch<'_> {
    /// Returns when the job is to end.
    fn serve(&mut self, commands: Vec<(u32, Command)>, pulse: Option<Duration>) -> io::Result<()> {
        for (member, command) in commands {
            match process::spawn_dependant(command) {
                Ok(pid) => self.members.insert(pid, member),
                Err(error) => {
                    let errno = error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
                    self.send(&Report::NotStarted { member, errno });
                    // To close with the report unread could take it back.
                    while self.step(None)? {}
                    return Ok(());
                }
            };
            self.send(&Report::Alive);
            // A large job takes a while to start, and may fail meanwhile.
            if !self.step(Some(Instant::now()))? {
                return Ok(());
            }
        }
        // The members stay in the launcher's process group, where the terminal serves them. The
        // keeper leaves, so as to outlive a SIGKILL to that group. It takes a new session, not just
        // a group, or the kernel would send SIGHUP to the group if the ranks' exit orphaned it.
        // One that a remote shell has started may lead a session already.
        let _ = setsid();
        while self.step(pulse.map(|pulse| Instant::now() + pulse))? {
            self.send(&Report::Alive);
        }
        Ok(())
    }

    /// Reports any exits, and returns whether the job goes on.
    fn step(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let [is_told, exits] = readable([self.socket.as_fd(), self.children.as_fd()], deadline)?;
        if exits {
            for (pid, status) in self.children.reap() {
                if let Some(member) = self.members.remove(&pid) {
                    let wait_status = status.as_raw();
                    self.send(&Report::Exited { member, wait_status });
                }
            }
        }
        let goes_on = !is_told || self.take_order();
        if (is_told || exits) && !self.condemned.is_empty() {
            self.kill_the_condemned()?;
        }
        Ok(goes_on)
    }

    /// Returns false if the socket has closed or failed instead.
    fn take_order(&mut self) -> bool {
        let mut order = [0; 4];
        let heard = retry_on_intr(|| recv(self.socket, &mut order, RecvFlags::WAITALL));
        let is_order = heard.is_ok_and(|(len, _)| len == order.len());
        self.condemned.extend(is_order.then_some(u32::from_le_bytes(order)));
        is_order
    }

    /// A program whose wrapper has gone is this process's child, and is known by its variables.
    fn kill_the_condemned(&self) -> io::Result<()> {
        for pid in children::list()? {
            let path = format!("/proc/{}/environ", pid.as_raw_nonzero());
            let variables = std::fs::read(path).unwrap_or_default();
            let is_of = |member: &u32| {
                let mark = format!("{RANK_VARIABLE}={member}");
                let is_marked = variables.split(|&byte| byte == 0).any(|it| it == mark.as_bytes());
                self.members.get(&pid).map_or(is_marked, |own| own == member)
            };
            if self.condemned.iter().any(is_of) {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
        Ok(())
    }

    fn send(&self, report: &Report) {
        let mut bytes = [0; REPORT_BYTES];
        postcard::to_slice(report, &mut bytes).expect("a report is three numbers");
        // This fails only once the socket is shut, which the next step sees.
        let _ = retry_on_intr(|| send(self.socket, &bytes, SendFlags::NOSIGNAL));
    }
}
