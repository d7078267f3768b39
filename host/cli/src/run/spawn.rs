//! How each member is started.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter};
use std::process::{Command, Stdio};

use hydrant_boot::{
    Door, LOCAL_RANK_VARIABLE, Plan, Programs, RANK_VARIABLE, RANKS_VARIABLE, Role, Ticket,
};

use super::{cores, process};

/// The reading ends of the members' output.
#[derive(Default)]
pub struct Pipes {
    pub stdout: Vec<PipeReader>,
    pub stderr: Vec<PipeReader>,
}

impl Pipes {
    pub fn attach(&mut self, command: &mut Command) -> io::Result<()> {
        let (stdout, stderr) = (io::pipe()?, io::pipe()?);
        command.stdout(stdout.1).stderr(stderr.1);
        self.stdout.push(stdout.0);
        self.stderr.push(stderr.0);
        Ok(())
    }

    /// Adds a pipe for the launcher's own lines. It never blocks, so a stalled reader loses some.
    pub fn add_log(&mut self) -> io::Result<PipeWriter> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        self.stderr.push(reader);
        Ok(writer)
    }
}

/// How a member finds the hub.
pub enum Entrance<'a> {
    Door(Door),
    Ticket(&'a Ticket),
}

/// Returns a command for each of a host's members, which holds its ends of its door and its pipes.
pub fn prepare<'a>(
    programs: &Programs,
    plan: &Plan,
    members: &[u32],
    entrances: impl IntoIterator<Item = Entrance<'a>>,
) -> io::Result<(Vec<(u32, Command)>, Pipes)> {
    let cores = if programs.pin { cores::assign(plan, members) } else { Vec::new() };
    let (mut commands, mut pipes) = (Vec::new(), Pipes::default());
    for (index, (&member, entrance)) in members.iter().zip(entrances).enumerate() {
        let mut command = match plan.role(member) {
            Role::Rank(rank) => rank_command(programs, rank, index),
            Role::Engine(_) if plan.is_agent(member) => engine_command(None)?,
            Role::Engine(_) => engine_command(programs.engine.as_ref())?,
        };
        command.env(RANKS_VARIABLE, plan.ranks().to_string());
        let door = match entrance {
            Entrance::Door(door) => {
                command.envs(door.variables());
                Some(door)
            }
            Entrance::Ticket(ticket) => {
                command.envs(ticket.variables(member));
                None
            }
        };
        if member != 0 {
            command.stdin(Stdio::null());
        }
        pipes.attach(&mut command)?;
        process::make_member(&mut command, door, cores.get(index).copied());
        commands.push((member, command));
    }
    Ok((commands, pipes))
}

fn rank_command(programs: &Programs, rank: u32, on_host: usize) -> Command {
    let mut command = Command::new(&programs.command[0]);
    command.args(&programs.command[1..]);
    command.env(RANK_VARIABLE, rank.to_string()).env(LOCAL_RANK_VARIABLE, on_host.to_string());
    command
}

fn engine_command(named: Option<&OsString>) -> io::Result<Command> {
    let mut command = match named {
        Some(program) => Command::new(program),
        None => Command::new(std::env::current_exe()?),
    };
    command.args(named.is_none().then_some("engine")).env_remove(RANK_VARIABLE);
    Ok(command)
}
