//! The `hydrant` command.

mod run;

use std::process::ExitCode;

use clap::Parser;

/// Hydrant: Active Messages and one-sided communication for PGAS runtimes.
#[derive(Parser)]
#[command(name = "hydrant", version)]
enum Command {
    /// Run a program as the ranks of a job on this machine
    Run(run::Options),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Run(options) => run::run(&options),
    }
}
