//! Watches a running job, and decides when it is over and who is to blame.

use std::io::{self, ErrorKind, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hydrant_boot::{Hub, OnFailure, Plan, Programs, Role, Standing};
use nix::sys::signal::Signal;
use rustix::event::{PollFd, PollFlags};

use super::events::{Signals, poll};
use super::failure::Failure;
use super::keeper::Report;
use super::nodes::{Event, Nodes};

/// How long a failure waits for the exit of a member that seems to have caused it.
const INQUEST: Duration = Duration::from_millis(200);
/// How long engines have to stop by themselves after the last rank.
const ENGINE_STOP: Duration = Duration::from_millis(500);

/// Serves the hub until the job has succeeded or failed. Members may still be running afterwards.
pub fn watch(
    plan: &Plan,
    programs: &Programs,
    hub: &mut Hub,
    nodes: &mut Nodes,
    signals: &Signals,
    log: &mut PipeWriter,
) -> Result<(), Failure> {
    let running = vec![true; plan.members() as usize];
    let mut job = Job { plan, hub, log, running, failure: None, deadline: None };
    while !job.is_over() {
        let fds = nodes.fds().chain([job.hub.as_fd(), signals.as_fd()]);
        let mut fds: Vec<_> = fds.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let left = job.deadline.map(|it| it.saturating_duration_since(Instant::now()));
        poll(&mut fds, left.into_iter().chain(nodes.patience()).min())?;
        // Ctrl-C reaches the ranks as well, and their deaths are not the cause.
        if let Some(signal) = signals.take() {
            let interrupted = Failure::Interrupted(signal.ssi_signo as i32);
            return Err(job.failure.unwrap_or(interrupted));
        }
        job.hub.serve()?;
        job.hub.take_keepers().into_iter().for_each(|(host, socket)| nodes.connect(host, socket));
        for event in nodes.events() {
            match event {
                Event::Report(
                    Report::Exited { member, .. } | Report::NotStarted { member, .. },
                ) if member >= plan.members() => {}
                Event::Report(Report::Alive) => {}
                Event::Report(Report::Exited { member, wait_status }) => {
                    job.exited(member, ExitStatus::from_raw(wait_status))?;
                }
                Event::Report(Report::NotStarted { member, errno }) => {
                    return Err(not_started(plan, member, programs, errno));
                }
                Event::Lost(cause, members) => job.lose(cause, &members)?,
                Event::Unreached(cause) => return Err(cause),
            }
        }
        job.hub.take_condemned().into_iter().for_each(|member| nodes.kill(member));
    }
    job.failure.map_or(Ok(()), Err)
}

fn not_started(plan: &Plan, member: u32, programs: &Programs, errno: i32) -> Failure {
    let error = io::Error::from_raw_os_error(errno);
    let exhausted = matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory);
    let program = match plan.role(member) {
        Role::Rank(_) => programs.command.first(),
        Role::Engine(_) => programs.engine.as_ref().filter(|_| !plan.is_agent(member)),
    };
    match program {
        Some(program) if !exhausted => {
            Failure::Program(program.display().to_string(), plan.whereabouts(member), error)
        }
        _ => Failure::Start(plan.describe(member), error),
    }
}

struct Job<'a> {
    plan: &'a Plan,
    hub: &'a mut Hub,
    log: &'a mut PipeWriter,
    running: Vec<bool>,
    failure: Option<Failure>,
    deadline: Option<Instant>,
}

impl Job<'_> {
    fn is_over(&self) -> bool {
        let awaited = match self.failure {
            // A member's socket closes before its exit is reported, by much if it has a wrapper,
            // and its peers may fail in between.
            Some(_) if !self.goes_on() => {
                self.hub.first_vanished().is_some_and(|suspect| self.running[suspect as usize])
            }
            _ => self.running.contains(&true),
        };
        !awaited || self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    fn ranks_are_running(&self) -> bool {
        self.running[..self.plan.ranks() as usize].contains(&true)
    }

    fn goes_on(&self) -> bool {
        self.plan.settings().on_failure == OnFailure::Continue
    }

    /// A node's members are being killed, and their exits will not be reported.
    fn lose(&mut self, cause: Failure, members: &[u32]) -> Result<(), Failure> {
        if !self.goes_on() {
            return Err(cause);
        }
        let _ = self.log.write_all(cause.line().as_bytes());
        for &member in members {
            self.hub.abandon(member)?;
            if self.running[member as usize] {
                self.exited(member, ExitStatus::from_raw(Signal::SIGKILL as i32))?;
            }
        }
        Ok(())
    }

    fn exited(&mut self, member: u32, status: ExitStatus) -> Result<(), Failure> {
        self.running[member as usize] = false;
        let standing = self.hub.exited(member)?;
        match (self.judge(member, status, standing), &self.failure) {
            (failure, _) if self.goes_on() && standing == Standing::Ending => {
                self.failure = failure;
                self.running.fill(false);
            }
            // Rank 0's is the job's, and is reported at its end.
            (Some(failure), _) if self.goes_on() && member == 0 => self.failure = Some(failure),
            (Some(failure), _) if self.goes_on() => {
                _ = self.log.write_all(failure.line().as_bytes())
            }
            (None, None) if standing == Standing::Ending => self.running.fill(false),
            (Some(failure), None) => {
                self.failure = Some(failure);
                self.deadline = Some(Instant::now() + INQUEST);
            }
            (Some(cause), Some(_)) if self.hub.first_vanished() == Some(member) => {
                self.failure = Some(cause);
            }
            _ => {}
        }
        if member < self.plan.ranks() && !self.ranks_are_running() && self.deadline.is_none() {
            self.hub.dismiss_engines();
            self.deadline = Some(Instant::now() + ENGINE_STOP);
        }
        Ok(())
    }

    fn judge(&self, member: u32, status: ExitStatus, standing: Standing) -> Option<Failure> {
        let name = self.plan.describe(member);
        match self.plan.role(member) {
            _ if !status.success() => Some(Failure::Ended(name, status)),
            Role::Rank(_) if standing == Standing::Joined && self.plan.ranks() > 1 => {
                Some(Failure::Unfinished(name))
            }
            Role::Engine(_) if self.ranks_are_running() => Some(Failure::EngineQuit(name)),
            _ => None,
        }
    }
}
