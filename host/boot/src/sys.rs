//! What the bootstrap needs of the C library.

use std::ffi::{CStr, c_int, c_void};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, mem, ptr};

/// Ends the process from a thread of the library's, whatever the program's threads are doing.
pub fn exit_now(status: u8) -> ! {
    // SAFETY: none of these has preconditions. The alarm ends a flush that waits for a lock.
    unsafe {
        let mut alarm = mem::zeroed();
        libc::sigaddset(&mut alarm, libc::SIGALRM);
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarm, ptr::null_mut());
        libc::alarm(1);
        libc::fflush(ptr::null_mut());
        libc::_exit(status.into())
    }
}

pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the function lasts as long as the code that registers it.
    unsafe { libc::atexit(hook) };
}

/// Runs `work` with every signal blocked, so that the threads it starts take none of the program's.
pub fn without_signals<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: zeroes are a valid signal set, and the calls only read and write those given.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let outcome = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    outcome
}

/// Has a command start with no signal blocked, whatever thread runs it.
pub fn unblock_signals(command: &mut Command) {
    let unblock = || {
        // SAFETY: zeroes are an empty signal set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) };
        Ok(())
    };
    // SAFETY: the closure makes one plain system call.
    unsafe { command.pre_exec(unblock) };
}

/// A copy of a descriptor that the process was started with.
pub fn copy_inherited(number: RawFd) -> io::Result<OwnedFd> {
    if number < 0 {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: it is not -1, and copying fails if it is not open.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()
}

/// Whether the program's MPI has been started. It is `None` if the program has no MPI.
pub fn mpi_has_started() -> Option<bool> {
    const NAME: &CStr = c"MPI_Initialized";
    type Ask = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut has_started = 0;
    // SAFETY: every MPI gives the function this type, and lets it be called at any time.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, NAME.as_ptr());
        mem::transmute::<*mut c_void, Option<Ask>>(found)?(&mut has_started);
    }
    Some(has_started != 0)
}
