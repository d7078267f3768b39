//! What can go wrong for a member.

use std::io;

use crate::message::{MAX_CONTRIBUTION, MAX_LABEL, VERSION};
use crate::{PlanError, Role, SettingsError};

/// Why joining a job, or an exchange, failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BootError {
    /// A bad `HYDRANT_*` variable.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// Variables that do not fit a job of one rank.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// An engine was asked for, and there is no launcher to start it.
    #[error(
        "HYDRANT_PROGRESS=engine or firmware needs an engine process: start the program with `hydrant run`, `mpirun` or `srun`"
    )]
    EngineNeedsLauncher,
    /// This process, or another program of the same rank, joined earlier.
    #[error("this rank has already joined its job, and can do so only once")]
    AlreadyJoined,
    /// The environment names a launcher's socket that this process does not have.
    #[error(
        "HYDRANT_BOOTSTRAP_FD={0} is not the launcher's socket: a parent process has already \
         joined the job, or closed the descriptor (unset the variable to run as a job of one rank)"
    )]
    NotInherited(String),
    /// The launcher is from another release.
    #[error(
        "the launcher speaks bootstrap version {0} and this program version {VERSION}: \
         use one release for the `hydrant` command and the program, on {host} and every other host",
        host = crate::host_name()
    )]
    Version(u32),
    /// There is no way to the hub over TCP.
    #[error("{from} cannot reach the launcher on {place}: {cause}")]
    Unreachable { from: String, place: String, cause: io::Error },
    /// A member's host, settings or launcher do not allow it to take part.
    #[error("{0}")]
    Unfit(String),
    /// The launcher sent something unexpected.
    #[error("the launcher sent a message that makes no sense here")]
    Protocol,
    /// The launcher closed this rank's socket.
    #[error("the launcher has ended the job")]
    LauncherGone,
    /// The last rank has exited, so this engine should exit too, with status 0.
    #[error("the job ended before this engine was needed")]
    Dismissed,
    /// Two members began different exchanges. Further exchanges are possible.
    #[error("{first} called {first_label} while {second} called {second_label}")]
    Mismatch { first: Role, first_label: String, second: Role, second_label: String },
    /// A member will never take part.
    #[error("{label} cannot complete: {member} has exited or left the job")]
    Gone { member: Role, label: String },
    /// The label or the contribution is over its limit.
    #[error(
        "an exchange takes a label of up to {MAX_LABEL} bytes and up to {MAX_CONTRIBUTION} bytes \
         of data, not {label} and {bytes}"
    )]
    TooLarge { label: usize, bytes: usize },
    /// The calls came in an order, or from a member, that is not allowed.
    #[error("{0}")]
    Misuse(&'static str),
    /// A system call failed.
    #[error("cannot talk to the launcher: {0}")]
    Io(io::Error),
}
