//! Other hosts: the remote shell that starts a keeper on each, and that keeper's side of it.
//!
//! The shell carries the briefing, with the job's key, and then input and output. All else goes
//! over TCP.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;
use std::time::Duration;

use hydrant_boot::{Briefing, Plan, host_name};
use nix::sys::signal::SigSet;
use rustix::process::Pid;

use super::events::Signals;
use super::failure::Failure;
use super::relay::Output;
use super::spawn::{self, Entrance, Pipes};
use super::{keeper, nodes, process};

pub const KEEPER_COMMAND: &str = "keeper";

/// Variables that start so describe a login, and each host keeps its own.
const OF_THE_HOST: [&str; 4] = ["SSH_", "HOSTNAME=", "DISPLAY=", "XDG_RUNTIME_DIR="];

pub fn variables() -> Vec<(OsString, OsString)> {
    let travels = |(name, _): &(OsString, OsString)| {
        let entry = [name.as_bytes(), b"="].concat();
        !OF_THE_HOST.iter().any(|start| entry.starts_with(start.as_bytes()))
    };
    std::env::vars_os().filter(travels).collect()
}

/// It never asks for a password, and gives up on a host when the launcher would.
fn ssh(patience: Duration) -> Vec<String> {
    let alive = format!("ServerAliveInterval={}", patience.as_secs().max(1));
    ["ssh", "-xT", "-o", "BatchMode=yes", "-o", &alive].map(str::to_owned).into()
}

/// As one word, for any Bourne or C shell.
fn quote(word: &OsStr) -> OsString {
    let parts = Vec::from_iter(word.as_bytes().split(|&byte| byte == b'\''));
    OsString::from_vec([b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat())
}

/// Starts `shell`, or ssh if that is empty, and has a thread feed it.
pub fn summon(shell: &[String], briefing: &Briefing, pipes: &mut Pipes) -> Result<Pid, Failure> {
    let shell = if shell.is_empty() { &ssh(briefing.settings.node_timeout) } else { shell };
    let mut line = quote(std::env::current_exe()?.as_os_str());
    line.push(format!(" {KEEPER_COMMAND}"));
    let (mut command, (reader, mut writer)) = (Command::new(&shell[0]), io::pipe()?);
    command.args(&shell[1..]).arg(briefing.hosts.name(briefing.host)).arg(line).stdin(reader);
    pipes.attach(&mut command)?;
    process::make_member(&mut command, None, None);
    let pid = process::spawn_dependant(command)
        .map_err(|error| Failure::Program(shell[0].clone(), String::new(), error))?;

    let (bytes, has_rank_zero) = (briefing.to_bytes(), briefing.hosts.of_rank(0) == briefing.host);
    std::thread::Builder::new().spawn(move || {
        // A job in the background then finds its terminal empty, and is not stopped for reading it.
        let _ = SigSet::all().thread_block();
        if writer.write_all(&bytes).is_ok() && has_rank_zero {
            let _ = io::copy(&mut io::stdin(), &mut writer);
        }
    })?;
    Ok(pid)
}

/// The life of a keeper that a remote shell has started. It gives a status for what it has reported.
pub fn serve() -> Result<u8, Failure> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let Briefing { host, hosts, settings, programs, folder, variables, mut ticket } =
        Briefing::read(input)?;
    variables.iter().for_each(|(name, value)| process::set_variable(name, value));
    std::env::set_current_dir(&folder).map_err(|error| {
        io::Error::other(format!("{} cannot enter {}: {error}", host_name(), folder.display()))
    })?;
    let plan = Plan::across(hosts, settings)?;
    let members = plan.members_on(host);
    super::reserve_descriptors(members.len() as u32)?;
    let socket = ticket.call_as_keeper(host).map_err(io::Error::other)?.into();
    // Before any thread starts, or that would be given them.
    let (signals, _exits) = (Signals::interruptions()?, Signals::children()?);
    let entrances = members.iter().map(|_| Entrance::Ticket(&ticket));
    let (commands, pipes) = spawn::prepare(&programs, &plan, &members, entrances)?;
    let output = Output::start(pipes)?;
    let outcome = keeper::keep(commands, &socket, Some(nodes::pulse(&plan)));
    let status = outcome.is_err().into();
    // Output that is lost shows at the launcher, which is where it was going.
    output.finish(outcome.err().map(Failure::from), &signals);
    Ok(status)
}
