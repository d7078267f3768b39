//! The ways in which a job can fail, each with its line and its exit status.

use std::fmt;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use hydrant_boot::{HubError, PlanError, SettingsError};
use nix::sys::signal::Signal;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Hostfile(#[from] super::hostfile::HostfileError),
    #[error(
        "this job needs {needed} file descriptors and the hard limit is {allowed}: \
         raise it (ulimit -Hn) or start fewer ranks"
    )]
    Descriptors { needed: u64, allowed: u64 },
    /// With ` on HOST`, or nothing.
    #[error("cannot run `{0}`{1}: {2}")]
    Program(String, String, io::Error),
    #[error("cannot start {0}: {1}")]
    Start(String, io::Error),
    #[error("{} {}", .0, Ending(*.1))]
    Ended(String, ExitStatus),
    #[error("{0} exited without calling Job::finish")]
    Unfinished(String),
    #[error("{0} exited while ranks were still running")]
    EngineQuit(String),
    #[error("the job was ended by {}", signal_name(*.0))]
    Interrupted(i32),
    #[error("the keeper process died on {0}")]
    KeeperDied(String),
    #[error("{0} was silent for {1:?}, and has been given up")]
    Silent(String, Duration),
    #[error("cannot start ranks on {}: the remote shell {}", .0, Ending(*.1))]
    Shell(String, ExitStatus),
    #[error("output from {} may be lost: the remote shell {}", .0, Ending(*.1))]
    OutputLost(String, ExitStatus),
    #[error("cannot start ranks on {0}: it has not answered in {1:?}")]
    NoCall(String, Duration),
    #[error(transparent)]
    Hub(#[from] HubError),
    #[error("cannot write the job's output: {0}")]
    Output(io::Error),
    #[error("cannot run the job: {0}")]
    System(#[from] io::Error),
}

impl Failure {
    /// Follows the shell's conventions.
    pub fn status(&self) -> u8 {
        match self {
            Self::Settings(_) | Self::Plan(_) | Self::Hostfile(_) => 2,
            Self::Program(.., error) if error.kind() == ErrorKind::NotFound => 127,
            Self::Program(..) => 126,
            Self::Ended(_, status) => match status.signal() {
                Some(signal) => 128 + signal as u8,
                None => status.code().unwrap_or(1) as u8,
            },
            Self::Interrupted(signal) => 128 + *signal as u8,
            _ => 1,
        }
    }

    /// Whether a member, or a command in its script, died of SIGPIPE.
    pub fn is_broken_pipe(&self) -> bool {
        self.status() == 128 + Signal::SIGPIPE as u8
    }

    pub fn line(&self) -> String {
        format!("hydrant: {self}\n")
    }
}

struct Ending(ExitStatus);

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.signal() {
            Some(signal) => write!(f, "was killed by {}", signal_name(signal)),
            None => write!(f, "exited with status {}", self.0.code().unwrap_or(1)),
        }
    }
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |s| s.to_string())
}
