//! What the library's own threads need from the system.

use std::sync::atomic::AtomicU32;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{mem, ptr};

use rustix::thread::{CpuSet, Timespec, futex, sched_getaffinity, sched_setaffinity};

use crate::error::{SystemError, failed};

/// A number that no other running thread has, and is never zero.
#[inline(always)]
pub fn thread_id() -> usize {
    // In a library, the address of a thread's variable costs a call.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the ABI that word holds the thread's own pointer, which never changes.
    unsafe {
        let pointer: usize;
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags));
        pointer
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        thread_local!(static ANCHOR: u8 = const { 0 });
        ANCHOR.with(|anchor| ptr::from_ref(anchor).addr())
    }
}

/// The id by which `/proc` and debuggers know this thread.
pub fn kernel_thread_id() -> u32 {
    thread_local!(static ID: u32 = rustix::thread::gettid().as_raw_pid() as u32);
    ID.with(|id| *id)
}

/// Starts a thread that takes none of the program's signals.
///
/// It waits until that runs, since a thread's start-up allocates, and must not fall among operations.
pub fn spawn_deaf(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>, SystemError> {
    // SAFETY: zeroes are a valid signal set, and the calls only read and write those given.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let (running, started) = mpsc::sync_channel(1);
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        let _ = running.send(());
        work();
    });
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    let _ = started.recv();
    thread.map_err(failed("start a thread"))
}

/// Pins this thread, number `index` of `threads`, if the process was given a CPU for each.
pub fn pin_to_share(index: usize, threads: usize) {
    let Ok(allowed) = sched_getaffinity(None) else { return };
    let cpu = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).nth(index);
    if let Some(cpu) = cpu.filter(|_| allowed.count() as usize == threads) {
        let mut only = CpuSet::new();
        only.set(cpu);
        // Unpinned, it is only slower.
        let _ = sched_setaffinity(None, &only);
    }
}

/// Sleeps if `word`, which is this process's own, still holds `seen`. It may return early.
pub fn sleep_on_word(word: &AtomicU32, seen: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|it| Timespec::try_from(it).ok());
    let _ = futex::wait(word, futex::Flags::PRIVATE, seen, timeout.as_ref());
}

/// Wakes every thread that sleeps on `word`.
pub fn wake_word(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
}
