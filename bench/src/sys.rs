//! Process and network set-up that has no safe interface.

use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

use rustix::process::{Signal, getegid, geteuid, getpid, getppid, set_parent_process_death_signal};

/// Makes the command's process die with this one, however this one ends.
pub fn tie(command: &mut Command) {
    let parent = getpid();
    let prepare = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before that.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes plain system calls; it neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// Moves this process, which must have one thread, to a network of its own with only `lo`.
pub fn isolate_network() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    let as_user = if user.is_root() { 0 } else { libc::CLONE_NEWUSER };
    // SAFETY: these flags change neither memory nor descriptors.
    check(unsafe { libc::unshare(libc::CLONE_NEWNET | as_user) })?;
    if !user.is_root() {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }
    raise_loopback()
}

fn raise_loopback() -> io::Result<()> {
    // Any socket of the new network will do, and it has no address yet.
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: an `ifreq` is integers and pointers, for which zero is a value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
