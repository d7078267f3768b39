//! `hydrant run`, with shell scripts as its ranks.

mod ending;
mod output;
mod start;
mod support;

use std::process::Command;

const HYDRANT: &str = env!("CARGO_BIN_EXE_hydrant");

/// `hydrant run OPTIONS`, to which the caller adds the program.
fn run(options: &str) -> Command {
    let mut command = support::command(HYDRANT);
    command.arg("run").args(options.split_whitespace());
    command
}

/// A job whose ranks run `script`.
fn sh(options: &str, script: &str) -> Command {
    let mut command = run(options);
    command.args(["--", "sh", "-c", script]);
    command
}

/// A script that calls the launcher as `"$0"`.
fn around(script: &str) -> Command {
    let mut command = support::command("bash");
    command.args(["-o", "pipefail", "-c", script, HYDRANT]);
    command
}
