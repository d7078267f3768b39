//! The other processes of this rank's job, as `/proc` shows them.

use std::{fs, thread};

use rustix::process::{Pid, Signal, getpid, getppid, kill_process};
use rustix::thread::gettid;

use crate::Result;

struct Status {
    name: String,
    stopped: bool,
    parent: Option<Pid>,
}

fn status(pid: Pid) -> Option<Status> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    let stopped = matches!(fields.next()?, "T" | "t");
    Some(Status { name: name.into(), stopped, parent: Pid::from_raw(fields.next()?.parse().ok()?) })
}

/// The job's keeper. Under any other parent, this rank's siblings would be strangers.
fn keeper() -> Result<Pid> {
    let is_keeper = |&pid: &Pid| status(pid).is_some_and(|it| it.name == "hydrant-keeper");
    Ok(getppid().filter(is_keeper).ok_or("`hydrant run` must start this rank with no wrapper")?)
}

/// The keeper, and the launcher above it.
pub fn launcher() -> Result<Vec<Pid>> {
    let keeper = keeper()?;
    Ok(status(keeper).and_then(|it| it.parent).into_iter().chain([keeper]).collect())
}

/// The other ranks, and the engines.
pub fn others() -> Result<Vec<Pid>> {
    let keeper = Some(keeper()?);
    let pids = fs::read_dir("/proc")?
        .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?));
    let sibling = |&pid: &Pid| pid != getpid() && status(pid).is_some_and(|it| it.parent == keeper);
    Ok(pids.filter(sibling).collect())
}

/// Returns once they have stopped.
pub fn stop(processes: &[Pid]) -> Result<()> {
    for &pid in processes {
        kill_process(pid, Signal::STOP)?;
        while !status(pid).ok_or("a process of the job has gone")?.stopped {
            thread::yield_now();
        }
    }
    Ok(())
}

pub fn resume(processes: &[Pid]) -> Result<()> {
    Ok(processes.iter().try_for_each(|&pid| kill_process(pid, Signal::CONT))?)
}

/// Of all their threads but the caller. The scheduler counts nanoseconds; `stat` has only ticks.
pub fn cpu_seconds(processes: &[Pid]) -> Result<f64> {
    let (caller, mut nanoseconds) = (gettid().as_raw_pid().to_string(), 0);
    for pid in processes {
        for task in fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid()))? {
            let task = task?;
            if task.file_name() == *caller {
                continue;
            }
            let counts = fs::read_to_string(task.path().join("schedstat"))?;
            nanoseconds += counts.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
    }
    Ok(nanoseconds as f64 * 1e-9)
}
