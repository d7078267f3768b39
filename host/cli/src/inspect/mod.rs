//! `hydrant top` and `hydrant why`: what the jobs on this machine are doing, read from their
//! ranks' panels. A rank takes no part in it, so a stopped or stuck one is shown like any other.

mod census;
mod processes;
mod rates;
mod standstill;
mod top;
mod why;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

pub use top::{TopOptions, top};
pub use why::{WhyOptions, why};

/// Of the JSON that both commands print. Fields may be added within a version.
const JSON_VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("no job of this user is running on this machine")]
    NoJobs,
    #[error("process {0} is not a rank or the launcher of a running job of this user")]
    NoSuchJob(u32),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

fn conclude(outcome: Result<(), Error>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "hydrant: {error}");
            ExitCode::FAILURE
        }
    }
}

/// One line for each call.
fn print_json(jobs: &impl serde::Serialize) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Document<'a, T> {
        version: u32,
        jobs: &'a T,
    }
    let line = serde_json::to_string(&Document { version: JSON_VERSION, jobs })?;
    writeln!(io::stdout(), "{line}")
}
