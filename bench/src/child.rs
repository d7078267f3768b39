//! A child process: every wait for it has a limit, and it never outlives its handle.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, set_parent_process_death_signal};

use crate::{Result, sys};

/// For one answer, which takes a fraction of a second unless the machine is busy.
pub const LIMIT: Duration = Duration::from_secs(30);
/// For a child that has closed its output to say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Why a trial cannot be run on this machine, which is no failure. A rank answers with its text.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl Unavailable {
    const PREFIX: &str = "unavailable: ";
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::PREFIX, self.0)
    }
}

impl std::error::Error for Unavailable {}

pub struct Child {
    process: process::Child,
    ended: OwnedFd,
    stdout: BufReader<ChildStdout>,
    /// A file, since a full pipe would stall the child.
    stderr: File,
    /// For each answer.
    limit: Duration,
}

impl Child {
    pub fn start(command: &mut Command) -> Result<Self> {
        let stderr = File::from(memfd_create("stderr", MemfdFlags::CLOEXEC)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone()?);
        sys::tie(command);
        let mut process = command
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
        let ended = pidfd_open(Pid::from_child(&process), PidfdFlags::empty())?;
        let stdout = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self { process, ended, stdout, stderr, limit: LIMIT })
    }

    pub fn with_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Sends a line, and returns the number that comes back.
    pub fn ask(&mut self, question: &str) -> Result<f64> {
        Ok(self.ask_several(question)?[0])
    }

    /// Sends a line, and returns the one or more numbers that come back.
    pub fn ask_several(&mut self, question: &str) -> Result<Vec<f64>> {
        let stdin = self.process.stdin.as_mut().expect("it is open until the end");
        // If the child has gone, its last words say more than this error would.
        let _ = stdin.write_all(format!("{question}\n").as_bytes());
        if self.stdout.buffer().is_empty() && !readable(self.stdout.get_ref(), self.limit)? {
            return Err(format!("no answer to `{question}` in {} s", self.limit.as_secs()).into());
        }
        let mut answer = String::new();
        if self.stdout.read_line(&mut answer)? == 0 {
            readable(&self.ended, LAST_WORDS)?;
            let status = self.process.try_wait()?.map_or(String::new(), |it| format!(" ({it})"));
            return Err(self.complaint(&format!("it ended without an answer{status}")).into());
        }
        let answer = answer.trim();
        if let Some(why) = answer.strip_prefix(Unavailable::PREFIX) {
            return Err(Unavailable(why.into()).into());
        }
        let numbers: Result<_, _> = answer.split(' ').map(str::parse).collect();
        Ok(numbers.map_err(|_| format!("`{answer}` is no answer to `{question}`"))?)
    }

    pub fn has_ended(&self) -> Result<bool> {
        readable(&self.ended, Duration::ZERO)
    }

    /// Closes its input, waits for it to succeed, and returns what it printed.
    pub fn finish(mut self, limit: Duration) -> Result<String> {
        drop(self.process.stdin.take());
        if !readable(&self.ended, limit)? {
            return Err(format!("it did not end in {} s", limit.as_secs()).into());
        }
        let (status, mut output) = (self.process.wait()?, String::new());
        self.stdout.read_to_string(&mut output)?;
        if !status.success() {
            return Err(self.complaint(&format!("{status} {output}")).into());
        }
        Ok(output)
    }

    /// The start of its stderr on one line, or else `fallback`.
    fn complaint(&self, fallback: &str) -> String {
        // Opening it again gives an offset that the child does not share.
        let path = format!("/proc/self/fd/{}", self.stderr.as_raw_fd());
        let said = std::fs::read_to_string(path).unwrap_or_default();
        let said = if said.trim().is_empty() { fallback } else { &said };
        let lines = said.lines().map(|line| line.trim().trim_start_matches("hydrant-bench: "));
        // Open MPI rules its messages off with dashes.
        lines
            .filter(|line| line.contains(char::is_alphanumeric))
            .take(3)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Neither does anything to a child that has been waited for.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Keeps from `command` the variables that start with `prefix`.
pub fn withhold(command: &mut Command, prefix: &str) {
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            command.env_remove(name);
        }
    }
}

/// Becomes `program`, in a network that has only loopback. Returns only if it fails.
pub fn become_isolated(program: &OsStr, arguments: &[OsString]) -> Result<()> {
    sys::isolate_network().map_err(|error| format!("no network namespace for it: {error}"))?;
    // If the benchmark is interrupted, this lets it remove its shared memory.
    set_parent_process_death_signal(Some(Signal::TERM))?;
    let error = Command::new(program).args(arguments).exec();
    Err(format!("cannot run {}: {error}", program.display()).into())
}

fn readable(fd: &impl AsFd, limit: Duration) -> Result<bool> {
    let (mut fds, limit) = ([PollFd::new(fd, PollFlags::IN)], limit.try_into()?);
    Ok(rustix::io::retry_on_intr(|| poll(&mut fds, Some(&limit)))? > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Child {
        Child::start(Command::new("sh").args(["-c", script])).unwrap()
    }

    #[test]
    fn a_failure_is_told_in_the_childs_words() {
        let mut child = shell("read it; echo $it; read it; echo wrong data >&2; exit 1");
        assert_eq!(child.ask("2.5").unwrap(), 2.5);
        assert_eq!(child.ask("more").unwrap_err().to_string(), "wrong data");
    }

    #[test]
    fn a_child_that_overstays_is_ended() {
        let child = shell("exec sleep 1000");
        let pid = Pid::from_child(&child.process);
        assert!(child.finish(Duration::ZERO).is_err());
        assert!(rustix::process::test_kill_process(pid).is_err());
    }
}
