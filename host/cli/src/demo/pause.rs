//! Stops and continues another process, and has the kernel confirm it.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::Result;

const STOP_LIMIT: Duration = Duration::from_secs(5);

/// A process that has been stopped.
pub struct Paused(Pid);

impl Paused {
    /// Sends SIGSTOP, and waits until it has taken effect.
    pub fn stop(id: u64) -> Result<Self> {
        let pid = Pid::from_raw(id.try_into()?).ok_or("the target gave no process id")?;
        kill_process(pid, Signal::STOP)?;
        let start = Instant::now();
        while !is_stopped(pid)? {
            if start.elapsed() > STOP_LIMIT {
                return Err("check failed: SIGSTOP did not stop the target".into());
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(Self(pid))
    }

    /// Sends SIGCONT. If something else already has, the experiment showed nothing, and it fails.
    pub fn resume(self) -> Result<()> {
        if !is_stopped(self.0)? {
            return Err("check failed: the target did not stay stopped".into());
        }
        Ok(kill_process(self.0, Signal::CONT)?)
    }
}

/// Every thread counts, since any one of them could be serving the link.
fn is_stopped(pid: Pid) -> Result<bool> {
    for task in fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero()))? {
        let status = fs::read_to_string(task?.path().join("status"))?;
        // A traced process shows `t`.
        let stopped = |state: &str| state.trim_start().starts_with(['T', 't']);
        if !status.lines().find_map(|line| line.strip_prefix("State:")).is_some_and(stopped) {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_that_ran_meanwhile_is_rejected() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let undisturbed = Paused::stop(child.id().into()).and_then(Paused::resume);
        let disturbed = Paused::stop(child.id().into()).and_then(|paused| {
            kill_process(paused.0, Signal::CONT)?;
            paused.resume()
        });
        child.kill().unwrap();
        child.wait().unwrap();
        undisturbed.unwrap();
        assert!(disturbed.unwrap_err().to_string().contains("did not stay stopped"));
    }
}
