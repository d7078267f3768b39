//! `hydrant run`: starts a job and sees it to its end.
//!
//! ```text
//! launcher        serves the bootstrap, relays output and decides the status
//! └─ keeper       starts, reaps and in the end kills everything below it; one for each node
//!    ├─ rank ...
//!    └─ engine ...
//! ```
//!
//! There are two levels so that either can clean up when the other is killed. The keeper of another
//! host is started by a remote shell.

mod children;
mod cores;
mod events;
mod failure;
mod hostfile;
mod keeper;
mod lines;
mod nodes;
mod options;
#[allow(unsafe_code)]
mod process;
mod relay;
mod remote;
mod spawn;
mod supervise;

use std::io::{self, Write};
use std::process::ExitCode;

use hydrant_boot::{Briefing, Hub};
use rustix::process::{Resource, getrlimit, setrlimit};

pub use options::Options;
pub use remote::KEEPER_COMMAND;

use events::Signals;
use failure::Failure;
use nodes::Nodes;
use relay::Output;
use spawn::Entrance;

/// Runs a job. This forks, so the process must not have started any thread.
pub fn run(options: &Options) -> ExitCode {
    conclude(launch(options))
}

/// Keeps this host's share of a job that was launched on another.
pub fn keep() -> ExitCode {
    conclude(remote::serve())
}

fn conclude(outcome: Result<u8, Failure>) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        let _ = io::stderr().write_all(failure.line().as_bytes());
        failure.status()
    }))
}

/// Returns the status of a job that started, whose failure, if any, has been reported.
fn launch(options: &Options) -> Result<u8, Failure> {
    let ((plan, here), programs) = (options.plan()?, options.programs());
    reserve_descriptors(plan.members())?;
    let signals = Signals::interruptions()?;
    let local = here.map(|host| plan.members_on(host)).unwrap_or_default();
    let (hub, doors) = Hub::with_doors(plan.clone(), &local)?;
    let (members, pipes) =
        spawn::prepare(&programs, &plan, &local, doors.into_iter().map(Entrance::Door))?;
    let (mut nodes, (mut hub, mut pipes)) = Nodes::start(&plan, members, (hub, pipes))?;
    if local.len() < plan.members() as usize {
        let mut briefing = Briefing {
            host: 0,
            hosts: plan.hosts().clone(),
            settings: plan.settings().clone(),
            programs: programs.clone(),
            folder: std::env::current_dir()?,
            variables: remote::variables(),
            ticket: hub.open_lobby(true)?,
        };
        for host in (0..plan.hosts().count()).filter(|&host| Some(host) != here) {
            briefing.host = host;
            nodes.expect(
                &plan,
                host,
                remote::summon(&options.remote_shell(), &briefing, &mut pipes)?,
            )?;
        }
    }
    let mut log = pipes.add_log()?;
    let output = Output::start(pipes)?;

    let outcome = supervise::watch(&plan, &programs, &mut hub, &mut nodes, &signals, &mut log);
    let outcome = nodes.finish(outcome, &signals);
    drop(log);
    let failure = output.finish(outcome.err(), &signals);
    Ok(failure.map_or(0, |failure| failure.status()))
}

fn reserve_descriptors(members: u32) -> Result<(), Failure> {
    // Both ends of a door and of two pipes, a keeper's socket, and some to spare.
    let needed = 7 * u64::from(members) + 64;
    let mut limit = getrlimit(Resource::Nofile);
    if let Some(allowed) = limit.maximum.filter(|&allowed| allowed < needed) {
        return Err(Failure::Descriptors { needed, allowed });
    }
    if limit.current.is_some_and(|current| current < needed) {
        limit.current = Some(needed);
        setrlimit(Resource::Nofile, limit).map_err(io::Error::from)?;
    }
    Ok(())
}
