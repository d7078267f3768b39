//! Carries the members' output to the launcher's own.
//!
//! Each destination has a thread, so a reader that stalls holds up only the ranks that write to it.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdout};

use super::events::{Signals, poll, readable};
use super::failure::Failure;
use super::lines::{CAPACITY, Lines};
use super::spawn::Pipes;

/// How long a failed job waits for a destination that takes no more.
const STALL: Duration = Duration::from_millis(200);

/// How many times the relays have written.
static WRITES: AtomicU64 = AtomicU64::new(0);

pub fn written() -> u64 {
    WRITES.load(Relaxed)
}

/// Whether output is waiting for its reader, or has moved since `seen`, which this brings up to date.
pub fn is_at_work(seen: &mut u64) -> bool {
    let is_stalled = [stdout(), stderr()].iter().any(|&fd| !is_writable(fd, Some(Duration::ZERO)));
    std::mem::replace(seen, written()) != *seen || is_stalled
}

/// The relays of a job.
pub struct Output {
    /// `None` if stdout is the same file as stderr, as two writers would mix their lines.
    stdout: Option<Relay>,
    stderr: Relay,
}

impl Output {
    pub fn start(mut pipes: Pipes) -> io::Result<Self> {
        let file = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        if file(stdout())? == file(stderr())? {
            pipes.stdout.append(&mut pipes.stderr);
            let stderr = Relay::start(pipes.stdout, stdout())?;
            return Ok(Self { stdout: None, stderr });
        }
        Ok(Self {
            stdout: Some(Relay::start(pipes.stdout, stdout())?),
            stderr: Relay::start(pipes.stderr, stderr())?,
        })
    }

    /// Delivers what is left once the members are gone, then the line for the job's failure.
    /// Returns that failure, which for a job that had succeeded may arise here.
    pub fn finish(self, mut failure: Option<Failure>, signals: &Signals) -> Option<Failure> {
        if let Some(relay) = self.stdout {
            relay.finish("", &mut failure, signals);
        }
        let line = failure.as_ref().map(Failure::line).unwrap_or_default();
        self.stderr.finish(&line, &mut failure, signals);
        failure
    }
}

struct Relay {
    destination: BorrowedFd<'static>,
    /// The launcher sends its last words and shuts this; the thread closes it on its way out.
    control: UnixStream,
    thread: JoinHandle<io::Result<()>>,
}

impl Relay {
    fn start(pipes: Vec<PipeReader>, destination: BorrowedFd<'static>) -> io::Result<Self> {
        let (control, threads_end) = UnixStream::pair()?;
        let pipes = pipes.into_iter().map(Some).collect();
        let thread =
            thread::Builder::new().spawn(move || carry(pipes, destination, threads_end))?;
        Ok(Self { destination, control, thread })
    }

    /// A job that succeeded waits for a slow reader, as any program would; a failed one does not.
    fn finish(mut self, last_words: &str, failure: &mut Option<Failure>, signals: &Signals) {
        // The thread may have ended already, and joining it tells why.
        let _ = self.control.write_all(last_words.as_bytes());
        let _ = self.control.shutdown(Shutdown::Write);
        loop {
            let deadline = failure.as_ref().map(|_| Instant::now() + STALL);
            match readable([self.control.as_fd(), signals.as_fd()], deadline) {
                Ok([true, _]) => break,
                Ok([_, true]) => {
                    let signal = signals.take().map(|info| info.ssi_signo as i32);
                    *failure = failure.take().or(signal.map(Failure::Interrupted));
                }
                // It is the machine that is slow, not the reader.
                Ok(_) if is_writable(self.destination, Some(Duration::ZERO)) => {}
                Ok(_) | Err(_) => return,
            }
        }
        // Closing early is a reader's right, and ranks that write on get SIGPIPE as usual. After
        // any other error they do too, but the error is then the cause.
        if let Ok(Err(error)) = self.thread.join()
            && error.kind() != ErrorKind::BrokenPipe
            && failure.as_ref().is_none_or(Failure::is_broken_pipe)
        {
            *failure = Some(Failure::Output(error));
        }
    }
}

/// A relay's thread.
fn carry(
    mut pipes: Vec<Option<PipeReader>>,
    destination: BorrowedFd,
    mut control: UnixStream,
) -> io::Result<()> {
    let launcher = pipes.len();
    let mut lines = Lines::new(Sink(destination), launcher + 1);
    let mut buffer = vec![0; CAPACITY];
    // It runs only while waiting for input, so that a slow reader gets no line broken.
    let mut clock = Duration::ZERO;
    let mut draining = false;
    while !draining || pipes.iter().any(Option::is_some) {
        let wake_at = lines.write_due(clock)?;
        let timeout = match draining {
            true => Some(Duration::ZERO),
            false => wake_at.map(|time| time.saturating_sub(clock)),
        };
        let (indices, mut fds): (Vec<_>, Vec<_>) = (0..launcher)
            .filter(|&index| lines.has_room(index))
            .filter_map(|index| Some((index, PollFd::new(pipes[index].as_ref()?, PollFlags::IN))))
            .unzip();
        fds.push(PollFd::new(&control, PollFlags::IN));
        let start = Instant::now();
        poll(&mut fds, timeout)?;
        clock += start.elapsed();

        let ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
        for (&index, &ready) in indices.iter().zip(&ready) {
            let length = match &mut pipes[index] {
                Some(pipe) if ready => pipe.read(&mut buffer)?,
                // A process outside the job may hold the pipe open, but ours have said everything.
                _ if draining => 0,
                _ => continue,
            };
            lines.push(index, &buffer[..length], clock);
            if length == 0 {
                pipes[index] = None;
                lines.close(index);
            }
        }
        draining = ready[indices.len()];
    }
    lines.write_due(clock)?;

    let mut last_words = Vec::new();
    control.read_to_end(&mut last_words)?;
    lines.push(launcher, &last_words, clock);
    lines.close(launcher);
    lines.write_due(clock).map(drop)
}

fn is_writable(fd: BorrowedFd, timeout: Option<Duration>) -> bool {
    poll(&mut [PollFd::new(&fd, PollFlags::OUT)], timeout).is_ok_and(|ready| ready > 0)
}

/// Writes without a buffer or a lock, and blocks even if the file is in non-blocking mode.
struct Sink<'a>(BorrowedFd<'a>);

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        WRITES.fetch_add(1, Relaxed);
        loop {
            match rustix::io::write(self.0, bytes) {
                Err(Errno::AGAIN) if is_writable(self.0, None) => {}
                outcome => return Ok(outcome?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
