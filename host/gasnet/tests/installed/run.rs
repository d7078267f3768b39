//! Runs commands under a time limit, and judges what they did.

use std::process::Command;
use std::thread;
use std::time::Duration;

use libtest_mimic::Failed;
use rustix::process::{Signal, kill_process_group};

use crate::support::{self, Process};

/// Far beyond what any job needs, even on a busy machine.
const LIMIT: Duration = Duration::from_secs(60);

pub struct Outcome {
    line: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command with none of the user's settings for Hydrant, GASNet, the installer or make.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = support::command(program);
    for (name, _) in std::env::vars_os() {
        let starts = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if ["GASNET_", "DESTDIR", "SEGMENT", "MAKEFLAGS"].iter().any(starts) {
            command.env_remove(name);
        }
    }
    // The tests' prefixes have neither an image nor an emulator of their own.
    let images = crate::prefix::built().with_file_name("lib").join("hydrant");
    let path = std::env::var_os("PATH").unwrap_or_default();
    command.env("HYDRANT_FIRMWARE", images.join("hydrant-card"));
    command
        .env("PATH", std::env::join_paths(std::env::split_paths(&path).chain([images])).unwrap());
    command
}

/// Runs `command` to its end, which is an error only if the time limit had to bring it about.
pub fn run(command: &mut Command) -> Result<Outcome, Failed> {
    let line = format!("{command:?}");
    let child = command.spawn().map_err(|error| format!("cannot start {line}: {error}"))?;
    let process = Process::new(&child.id().to_string());
    let collector = thread::spawn(|| child.wait_with_output());
    let in_time = process.ends_within(LIMIT);
    if !in_time {
        kill_process_group(process.pid, Signal::KILL)?;
    }
    // A process that was left behind would hold the pipes open.
    support::until(|| collector.is_finished());
    let output = collector.join().unwrap()?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    let outcome = Outcome { line, status: output.status.code(), stdout, stderr };
    outcome.require(in_time, "end in time")?;
    Ok(outcome)
}

/// The output of a command that has to succeed without a complaint.
pub fn output(command: &mut Command) -> Result<String, Failed> {
    let outcome = run(command)?;
    outcome.require(outcome.status == Some(0) && outcome.stderr.is_empty(), "succeed quietly")?;
    Ok(outcome.stdout)
}

impl Outcome {
    pub fn require(&self, holds: bool, what: &str) -> Result<(), Failed> {
        if holds {
            return Ok(());
        }
        let Self { line, status, stdout, stderr } = self;
        let last = |rank| stdout.lines().rfind(|it| it.starts_with(&format!("{rank} ")));
        let steps: Vec<_> = (0..4).filter_map(last).collect();
        Err(format!("{line}\ndid not {what}: status {status:?}, at {steps:?}\n{stderr}").into())
    }

    pub fn has_said(&self, rank: u32, step: &str) -> bool {
        self.stdout.lines().any(|line| line == format!("{rank} {step}"))
    }

    /// Every rank has to have reached its end without a complaint.
    pub fn passed(&self, ranks: u32) -> Result<(), Failed> {
        let finished = (0..ranks).all(|rank| self.has_said(rank, "the end"));
        self.require(finished && self.status == Some(0) && self.stderr.is_empty(), "pass")
    }

    /// One line of its complaint has to have all of `words`.
    pub fn failed(&self, words: &[&str]) -> Result<(), Failed> {
        let said = self.stderr.lines().any(|line| words.iter().all(|word| line.contains(word)));
        self.require(said && self.status != Some(0), &format!("fail with {words:?}"))
    }
}
