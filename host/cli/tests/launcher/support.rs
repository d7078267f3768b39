//! Runs a launcher under a time limit.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};

pub const LIMIT: Duration = Duration::from_secs(30);

/// A command with piped streams, a process group of its own and no `HYDRANT_*` variables.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"HYDRANT_") {
            command.env_remove(name);
        }
    }
    command.process_group(0).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn is_ready(fd: impl AsFd, within: Duration) -> bool {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    poll(&mut fds, Some(&within.try_into().unwrap())).unwrap() == 1
}

/// Reads up to `end` and no further, and returns what came before it.
pub fn read_until(source: &mut (impl Read + AsFd), end: &str) -> String {
    let mut bytes = Vec::new();
    while !bytes.ends_with(end.as_bytes()) {
        let mut byte = [0];
        let read = is_ready(&*source, LIMIT) && source.read_exact(&mut byte).is_ok();
        assert!(read, "no {end:?} in {:?}", String::from_utf8_lossy(&bytes));
        bytes.push(byte[0]);
    }
    String::from_utf8_lossy(&bytes[..bytes.len() - end.len()]).into_owned()
}

/// Waits for something that no descriptor signals.
pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LIMIT, "the condition never held");
        thread::yield_now();
    }
}

/// A live process, which stays the same one even if its id is reused.
pub struct Process {
    pub pid: Pid,
    fd: OwnedFd,
}

impl Process {
    pub fn new(id: &str) -> Self {
        let pid = Pid::from_raw(id.parse().unwrap()).unwrap();
        let fd = pidfd_open(pid, PidfdFlags::empty()).unwrap();
        Self { pid, fd }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).unwrap();
    }

    pub fn ends_within(&self, time: Duration) -> bool {
        is_ready(&self.fd, time)
    }

    /// A field of `/proc/PID/status`.
    pub fn status(&self, field: &str) -> String {
        let path = format!("/proc/{}/status", self.pid.as_raw_nonzero());
        let text = std::fs::read_to_string(path).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(field));
        value.unwrap().trim_start_matches(':').trim().to_owned()
    }
}

/// A running launcher, killed if the test fails.
pub struct Job {
    child: Child,
    pub launcher: Process,
}

pub struct Outcome {
    /// `None` if the launcher was killed.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Job {
    pub fn start(command: &mut Command) -> Self {
        let child = command.spawn().unwrap();
        let launcher = Process::new(&child.id().to_string());
        Self { child, launcher }
    }

    pub fn type_in(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
    }

    pub fn read_until(&mut self, end: &str) -> String {
        read_until(self.child.stdout.as_mut().unwrap(), end)
    }

    /// The processes whose ids are on the next `lines` lines of output.
    pub fn processes(&mut self, lines: usize) -> Vec<Process> {
        let lines: Vec<_> = (0..lines).map(|_| self.read_until("\n")).collect();
        let ids = lines.iter().flat_map(|line| line.split(' '));
        ids.map(Process::new).collect()
    }

    /// Closes the job's input, and collects the rest of its output.
    pub fn finish(self) -> Outcome {
        self.finish_within(LIMIT)
    }

    pub fn finish_within(mut self, time: Duration) -> Outcome {
        drop(self.child.stdin.take());
        let stdout = collect(self.child.stdout.take());
        let stderr = collect(self.child.stderr.take());
        assert!(self.launcher.ends_within(time), "not over in {time:?}");
        until(|| stdout.is_finished() && stderr.is_finished());
        Outcome {
            status: self.child.wait().unwrap().code(),
            stdout: stdout.join().unwrap(),
            stderr: String::from_utf8(stderr.join().unwrap()).unwrap(),
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn collect(source: Option<impl Read + Send + 'static>) -> JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut source) = source {
            source.read_to_end(&mut bytes).unwrap();
        }
        bytes
    })
}

pub fn outcome(command: &mut Command) -> Outcome {
    Job::start(command).finish()
}

impl Outcome {
    /// The sorted lines of a job that succeeded and had nothing to complain of.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""));
        let mut lines: Vec<_> = str::from_utf8(&self.stdout).unwrap().lines().collect();
        lines.sort_unstable();
        lines
    }

    /// Checks the status, and that the launcher has said one thing, last, that contains `text`.
    #[track_caller]
    pub fn assert_failed(&self, status: i32, text: &str) {
        let last = self.stderr.lines().last().unwrap_or_default();
        let said = last.starts_with("hydrant: ") && last.contains(text);
        let once = self.stderr.matches("hydrant: ").count() == 1;
        assert!(said && once, "expected {text:?}: {}", self.stderr);
        assert_eq!(self.status, Some(status), "{}", self.stderr);
    }
}
