//! QEMU's RISC-V `virt` board, as a card.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, PidfdFlags, Signal};

use super::CardError;
use crate::Kicker;
use crate::error::failed;

/// All the PCI address space that the board has.
const LARGEST_WINDOW: u64 = 16 << 30;

/// What joins a card to its host.
pub(super) struct Wiring<'a> {
    pub window: Arc<OwnedFd>,
    /// A socket that has a packet in each datagram.
    pub port: OwnedFd,
    /// The doorbells are the two directions of the serial line.
    pub inward: BorrowedFd<'a>,
    pub outward: Kicker,
}

/// It ends when this is dropped, or when the thread that started it does.
pub(super) struct Emulator {
    child: Child,
    ending: OwnedFd,
}

/// Without this option the board's count of instructions is the host's clock.
pub(super) fn counts_instructions(command: &[OsString]) -> bool {
    command.iter().any(|word| word == "-icount" || word == "--icount")
}

impl Emulator {
    pub fn start(words: &[OsString], image: &Path, wiring: Wiring) -> Result<Self, CardError> {
        let Wiring { window, port, inward, outward } = wiring;
        let file = rustix::fs::fstat(&window).map_err(failed("size a card's window"))?;
        let size = LARGEST_WINDOW.min(1 << file.st_size.max(1).ilog2());
        let (memory, socket) = (window.as_raw_fd(), port.as_raw_fd());
        // A second hart only sleeps. With one, QEMU would leave out fences and locked instructions.
        // The driver would miss some of the port's event indices.
        let board = format!(
            "-machine virt -smp 2 -m 8M -bios none -nodefaults -no-user-config -no-reboot \
             -display none -chardev stdio,id=bells,signal=off -serial chardev:bells \
             -object memory-backend-file,id=host,share=on,dump=off,size={size},mem-path=/proc/self/fd/{memory} \
             -device ivshmem-plain,memdev=host -netdev socket,id=cable,fd={socket} \
             -global virtio-mmio.force-legacy=false \
             -device virtio-net-device,netdev=cable,bus=virtio-mmio-bus.0,event_idx=off -kernel"
        );
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(board.split_whitespace()).arg(image);
        let copy = |fd: BorrowedFd| fd.try_clone_to_owned().map_err(failed("copy a descriptor"));
        // In a group of its own, it does not complain of the job's Ctrl-C.
        command.stdin(copy(inward)?).stdout(copy(outward.0.as_fd())?).process_group(0);
        let agent = process::getpid();
        let prepare = move || {
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if process::getppid() != Some(agent) {
                return Err(Errno::SRCH.into());
            }
            fcntl_setfd(&window, FdFlags::empty())?;
            fcntl_setfd(&port, FdFlags::empty()).map_err(io::Error::from)
        };
        // SAFETY: the closure makes plain system calls; it neither allocates nor takes a lock.
        let started = unsafe { command.pre_exec(prepare) }.spawn();
        let child = started.map_err(|error| CardError::NoEmulator(words[0].clone(), error))?;
        let ending = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty());
        Ok(Self { child, ending: ending.map_err(failed("watch the emulator"))? })
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }
}

/// Readable once it has ended.
impl AsFd for Emulator {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ending.as_fd()
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
