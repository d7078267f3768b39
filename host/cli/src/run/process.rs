//! The launcher's unsafe code: forking, and what runs between fork and exec.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use hydrant_boot::Door;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::ForkResult;
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, getpid, getppid, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};

fn is_alone() -> io::Result<bool> {
    let threads = std::fs::read_dir("/proc/self/task")
        .map_err(|error| io::Error::other(format!("cannot read /proc: {error}")))?;
    Ok(threads.count() == 1)
}

/// Returns the child's id in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    assert!(is_alone()?, "the launcher must fork before threads");
    // SAFETY: there is one thread, so the child inherits no lock that another holds.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Pid::from_raw(child.as_raw()),
        ForkResult::Child => None,
    })
}

/// Gives `which` its default action, and says whether it was being ignored.
pub fn stop_ignoring(which: Signal) -> io::Result<bool> {
    // SAFETY: no handler is installed, and the previous one is only compared, never called.
    let previous = unsafe { signal(which, SigHandler::SigDfl) }?;
    Ok(matches!(previous, SigHandler::SigIgn))
}

pub fn ignore(which: Signal) -> io::Result<()> {
    // SAFETY: no handler is installed, and the previous one is discarded.
    unsafe { signal(which, SigHandler::SigIgn) }?;
    Ok(())
}

/// Makes the command's process inherit `door` and no blocked signals, and run on `cpus`.
pub fn make_member(command: &mut Command, door: Option<Door>, cpus: Option<CpuSet>) {
    let prepare = move || {
        if let Some(cpus) = &cpus {
            // Pinning is only for speed, and the CPUs may have been taken away meanwhile.
            let _ = sched_setaffinity(None, cpus);
        }
        door.iter().try_for_each(|door| fcntl_setfd(door, FdFlags::empty()))?;
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: the closure makes plain system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// For a process with one thread.
pub fn set_variable(name: &OsStr, value: &OsStr) {
    assert!(is_alone().unwrap_or(true), "variables must be set before threads");
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::set_var(name, value) };
}

/// Starts a child that is killed when this process dies.
pub fn spawn_dependant(mut command: Command) -> io::Result<Pid> {
    let parent = getpid();
    let prepare = move || {
        set_parent_process_death_signal(Some(process::Signal::KILL))?;
        // The parent may have died before that.
        if getppid() != Some(parent) {
            return Err(Errno::SRCH.into());
        }
        Ok(())
    };
    // SAFETY: the closure makes plain system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    Ok(Pid::from_child(&command.spawn()?))
}
