//! The launcher's hold on the keepers, and its ear for one that has gone silent.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use hydrant_boot::Plan;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType, recv, send, shutdown,
    socketpair,
};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, kill_process, pidfd_open, waitpid};

use super::children::Children;
use super::events::{Signals, readable};
use super::failure::Failure;
use super::keeper::{REPORT_BYTES, Report, keep};
use super::{process, relay};

/// How many times a keeper speaks within the time that it may be silent.
const PULSES: u32 = 8;
/// How long other hosts have to end their share of a job that has failed.
const REMOTE_END: Duration = Duration::from_secs(2);

/// What has happened on a node.
pub enum Event {
    Report(Report),
    /// Its keeper is gone, and these members with it.
    Lost(Failure, Vec<u32>),
    /// It never had one.
    Unreached(Failure),
}

enum Line {
    /// The keeper has yet to call.
    Awaited,
    Open(OwnedFd),
    Lost,
}

struct Node {
    /// Its keeper, or the remote shell that runs that. It is `None` once it has been reaped.
    child: Option<Pid>,
    /// That of a remote node: its number, and what is readable once its shell has ended.
    host: Option<(u32, OwnedFd)>,
    name: String,
    line: Line,
    /// As much of a report as has come.
    heard: Vec<u8>,
    members: Vec<u32>,
    silence: Duration,
}

/// Dropping it ends every process of the job on this host, and the lines that the others live by.
pub struct Nodes {
    nodes: Vec<Node>,
    children: Children,
    /// `None` for a job that has one keeper, which is here.
    pulse: Option<Duration>,
    listened: Instant,
}

pub fn pulse(plan: &Plan) -> Duration {
    plan.settings().node_timeout / PULSES
}

impl Nodes {
    /// Forks a keeper for each node that was asked for by number, or else one for all of this
    /// host's members. Each closes `private`, and the launcher gets it back.
    pub fn start<T>(
        plan: &Plan,
        commands: Vec<(u32, Command)>,
        private: T,
    ) -> io::Result<(Self, T)> {
        let count = plan.settings().nodes.map_or(1, |_| plan.nodes()) as usize;
        let pulse = (count > 1 || commands.len() < plan.members() as usize).then(|| pulse(plan));
        let mut shares: Vec<Vec<(u32, Command)>> = (0..count).map(|_| Vec::new()).collect();
        for (member, command) in commands {
            shares[plan.node_of(plan.first_rank_of(member)) as usize % count]
                .push((member, command));
        }
        shares.retain(|share| !share.is_empty());
        let (children, listened) = (Children::adopt()?, Instant::now());
        let (mut all, mut shares) =
            (Self { nodes: Vec::new(), children, pulse, listened }, shares.into_iter());
        while let Some(share) = shares.next() {
            let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
            let (socket, keepers_end) = socketpair(family, kind, SocketFlags::CLOEXEC, None)?;
            let Some(keeper) = process::fork()? else {
                // With no nodes, dropping it ends nothing.
                all.nodes.clear();
                drop((private, socket, shares, all));
                std::process::exit(keep(share, &keepers_end, pulse).is_err().into());
            };
            let name = match plan.hosts().count() {
                1 => format!("node {}", all.nodes.len()),
                _ => plan.hosts().name(plan.host_of(share[0].0)).to_owned(),
            };
            let members = share.iter().map(|it| it.0).collect();
            all.nodes.push(Node { line: Line::Open(socket), ..Node::new(keeper, name, members) });
        }
        Ok((all, private))
    }

    /// Takes on the remote shell that is to start the keeper of `host`.
    pub fn expect(&mut self, plan: &Plan, host: u32, shell: Pid) -> io::Result<()> {
        let node = Node::new(shell, plan.hosts().name(host).to_owned(), plan.members_on(host));
        self.nodes
            .push(Node { host: Some((host, pidfd_open(shell, PidfdFlags::empty())?)), ..node });
        Ok(())
    }

    /// The keeper of `host` has called.
    pub fn connect(&mut self, host: u32, socket: OwnedFd) {
        let is_it = |node: &&mut Node| node.host.as_ref().is_some_and(|it| it.0 == host);
        if let Some(node @ Node { line: Line::Awaited, .. }) = self.nodes.iter_mut().find(is_it) {
            (node.line, node.silence) = (Line::Open(socket), Duration::ZERO);
        }
    }

    pub fn kill(&self, member: u32) {
        let node = self.nodes.iter().find(|node| node.members.contains(&member));
        if let Some(Line::Open(socket)) = node.map(|node| &node.line) {
            let _ = send(socket, &member.to_le_bytes(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        }
    }

    /// One of these is readable when there may be events.
    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.nodes.iter().filter_map(|node| match &node.line {
            Line::Awaited => node.host.as_ref().map(|(_, shell)| shell.as_fd()),
            Line::Open(socket) => Some(socket.as_fd()),
            Line::Lost => None,
        })
    }

    /// How long the launcher may go without asking for events.
    pub fn patience(&self) -> Option<Duration> {
        self.pulse
    }

    /// Takes at most one report from each node, without waiting.
    pub fn events(&mut self) -> Vec<Event> {
        // While the launcher itself was not running, the whole machine may not have been.
        let passed = std::mem::replace(&mut self.listened, Instant::now()).elapsed();
        let passed = passed.min(self.pulse.unwrap_or_default());
        let limit = self.pulse.map_or(Duration::MAX, |pulse| PULSES * pulse);
        self.nodes.iter_mut().filter_map(|node| node.listen(passed, limit)).collect()
    }

    /// Has the keepers end their members, and waits for the last output of other hosts. A job that
    /// has succeeded waits for as long as that moves, and fails if any of it may be lost.
    pub fn finish(
        mut self,
        outcome: Result<(), Failure>,
        signals: &Signals,
    ) -> Result<(), Failure> {
        self.nodes.iter().for_each(Node::dismiss);
        let patience = self.pulse.filter(|_| outcome.is_ok()).map(|pulse| PULSES * pulse);
        let (mut deadline, mut written) =
            (Instant::now() + patience.unwrap_or(REMOTE_END), relay::written());
        let mut lost = None;
        for node in &mut self.nodes {
            let (Some((_, shell)), Line::Open(_)) = (&node.host, &node.line) else { continue };
            while readable([shell.as_fd(), signals.as_fd()], Some(deadline))? == [false; 2]
                && let Some(patience) = patience.filter(|_| relay::is_at_work(&mut written))
            {
                deadline = Instant::now() + patience;
            }
            let status = node.reap().filter(|status| !status.success());
            lost = lost.or(status.map(|status| Failure::OutputLost(node.name.clone(), status)));
        }
        outcome.and(lost.map_or(Ok(()), Err))
    }
}

impl Node {
    fn new(child: Pid, name: String, members: Vec<u32>) -> Self {
        let (child, heard, silence) = (Some(child), Vec::new(), Duration::ZERO);
        Self { child, host: None, name, line: Line::Awaited, heard, members, silence }
    }

    fn listen(&mut self, passed: Duration, limit: Duration) -> Option<Event> {
        self.silence += passed;
        let socket = match &self.line {
            Line::Awaited => return self.await_keeper(limit).map(Event::Unreached),
            Line::Open(socket) => socket,
            Line::Lost => return None,
        };
        let room = &mut [0; REPORT_BYTES][self.heard.len()..];
        let cause = match retry_on_intr(|| recv(socket, &mut *room, RecvFlags::DONTWAIT)) {
            Err(Errno::AGAIN) if self.silence < limit => return None,
            Ok((len @ 1.., _)) => {
                self.silence = Duration::ZERO;
                self.heard.extend(&room[..len]);
                let whole =
                    (self.heard.len() == REPORT_BYTES).then(|| std::mem::take(&mut self.heard))?;
                match postcard::from_bytes(&whole) {
                    Ok(report) => return Some(Event::Report(report)),
                    Err(_) => Failure::KeeperDied(self.name.clone()),
                }
            }
            Ok(_) | Err(Errno::CONNRESET) => Failure::KeeperDied(self.name.clone()),
            Err(_) => Failure::Silent(self.name.clone(), limit),
        };
        self.signal(Signal::KILL);
        self.line = Line::Lost;
        Some(Event::Lost(cause, self.members.clone()))
    }

    fn await_keeper(&mut self, limit: Duration) -> Option<Failure> {
        if let Some(status) = self.reap() {
            return Some(Failure::Shell(self.name.clone(), status));
        }
        // The keeper has as long again to find the launcher, and to say so if it cannot.
        (self.silence >= 2 * limit).then(|| Failure::NoCall(self.name.clone(), 2 * limit))
    }

    fn reap(&mut self) -> Option<ExitStatus> {
        let (_, status) = waitpid(Some(self.child?), WaitOptions::NOHANG).ok()??;
        self.child = None;
        Some(ExitStatus::from_raw(status.as_raw()))
    }

    fn signal(&self, signal: Signal) {
        self.child.into_iter().for_each(|child| _ = kill_process(child, signal));
    }

    fn dismiss(&self) {
        if let Line::Open(socket) = &self.line {
            let _ = shutdown(
                socket,
                if self.host.is_some() { Shutdown::Write } else { Shutdown::Both },
            );
        }
        // Whoever stopped the ranks may have stopped the keeper too.
        self.signal(Signal::CONT);
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        self.nodes.iter().for_each(Node::dismiss);
        self.nodes.iter().filter(|it| it.host.is_some()).for_each(|it| it.signal(Signal::KILL));
        let has_failed = |child: &Pid| {
            let ended = retry_on_intr(|| waitpid(Some(*child), WaitOptions::empty()));
            !matches!(ended, Ok(Some((_, status))) if status.exit_status() == Some(0))
        };
        if self.nodes.iter().filter_map(|node| node.child).filter(has_failed).count() > 0 {
            let _ = self.children.sweep();
        }
    }
}
