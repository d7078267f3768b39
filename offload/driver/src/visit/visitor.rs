//! The visitor's side of a gate.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};

use hydrant_core::shared::{Board, Lapse};
use hydrant_core::{Atomic, Fault};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use zerocopy::{FromZeros, IntoBytes};

use super::view::View;
use super::{Gate, Grant, Ticket};
use crate::error::{SystemError, failed};
use crate::{Handle, Kick, Kicker, Mapping};

/// Why a visitor cannot reach a segment.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Denial {
    #[error("it has been withdrawn")]
    Withdrawn,
    #[error("its segment has been deleted")]
    Deleted,
    #[error("its owner has exited or died")]
    OwnerGone,
    /// The process of that id has no such gate.
    #[error("its owner has exited or died, or has just withdrawn it")]
    NoGate,
    #[error("{0}")]
    Fault(Fault),
    #[error(transparent)]
    System(#[from] SystemError),
}

/// Another process's segment, mapped until this is dropped. The caller keeps to its [`Grant`].
pub struct Visitor {
    gate: Gate,
    state: View,
    board: View,
    segment: View,
    bell: Kicker,
    /// Unlike a process id, it never comes to mean another process.
    owner: OwnedFd,
    lifeline: OwnedFd,
}

impl Visitor {
    /// Needs nothing of the owner, which may be stopped.
    pub fn new(ticket: Ticket) -> Result<Self, Denial> {
        let id = i32::try_from(ticket.process).ok().and_then(Pid::from_raw);
        let owner = match pidfd_open(id.ok_or(Denial::OwnerGone)?, PidfdFlags::empty()) {
            // The last two mean that a thread has the id now.
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => return Err(Denial::OwnerGone),
            other => other.map_err(failed("watch the owner"))?,
        };
        let opened = open_gate(ticket);
        if is_any_ready([&owner])? {
            return Err(Denial::OwnerGone);
        }
        let (file, gate) = opened?;
        let state = View::new(Mapping::new(&file, 0, size_of::<Gate>() as u64)?);
        let handle = |descriptor| Handle { process: ticket.process, descriptor };

        // A descriptor meant what the gate says only if the offer and the segment outlast its use.
        let check_offer = || match is_any_ready([&owner])? {
            _ if !state.offer().is_open() => Err(Denial::Withdrawn),
            true => Err(Denial::OwnerGone),
            false => open_gate(ticket).map(drop),
        };
        check_offer()?;
        let board_bytes = Board::bytes((gate.notices[1] as usize).next_multiple_of(4));
        let board = handle(gate.arena).map(gate.board_at, board_bytes as u64);
        let (bell, lifeline) = (handle(gate.bell).open(), open_lifeline(ticket, &gate));
        check_offer()?;
        let board = View::new(board?);
        check_listed(&board, &gate)?;
        let segment = handle(gate.file).map(gate.offset, gate.len);
        check_offer().and_then(|()| check_listed(&board, &gate))?;
        let (segment, bell) = (View::new(segment?), Kicker(bell?.into()));
        Ok(Self { gate, state, board, segment, bell, owner, lifeline: lifeline? })
    }

    /// What the owner allows.
    pub fn grant(&self) -> Grant {
        let Gate { segment, element, writable, notices: [start, end], .. } = self.gate;
        Grant { segment, element, writable: writable != 0, notices: start..end }
    }

    /// The segment's size in bytes.
    pub fn size(&self) -> u64 {
        self.gate.len
    }

    /// Fills `into` from the segment.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Denial> {
        self.guarded(|| self.segment.read(offset, into))
    }

    /// Copies `from` into the segment.
    pub fn write(&self, offset: u64, from: &[u8]) -> Result<(), Denial> {
        self.guarded(|| self.segment.write(offset, from))
    }

    /// Returns what the word was.
    pub fn atomic(&self, offset: u64, op: Atomic) -> Result<u64, Denial> {
        self.guarded(|| self.segment.atomic(offset, op))
    }

    /// Sets a notification of the grant, and wakes the owner.
    pub fn notify(&self, slot: u32, value: u32) -> Result<(), Denial> {
        self.guarded(|| {
            self.board.board().notify(slot, value);
            self.bell.kick();
            Ok(())
        })
    }

    /// Succeeds only if the offer and its segment were there all through `access`.
    fn guarded<R>(&self, access: impl FnOnce() -> Result<R, Fault>) -> Result<R, Denial> {
        // A withdrawal closes the lifeline too, and is the better explanation.
        let offer = self.state.offer();
        if is_any_ready([&self.owner, &self.lifeline])? && offer.is_open() {
            return Err(Denial::OwnerGone);
        }
        match offer.guard((self.board.board(), self.gate.segment, self.gate.listing()), access) {
            Ok(outcome) => outcome.map_err(Denial::Fault),
            Err(Lapse::Withdrawn) => Err(Denial::Withdrawn),
            Err(Lapse::Deleted) => Err(Denial::Deleted),
        }
    }
}

fn check_listed(board: &View, gate: &Gate) -> Result<(), Denial> {
    (board.board().find(gate.segment) == Some(gate.listing())).then_some(()).ok_or(Denial::Deleted)
}

/// The descriptor may by now be any file of any process, so its name is checked before it is opened.
fn open_gate(ticket: Ticket) -> Result<(File, Gate), Denial> {
    let open = || -> io::Result<(File, Gate)> {
        let path = format!("/proc/{}/fd/{}", ticket.process, ticket.descriptor);
        let held = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let path = format!("/proc/self/fd/{}", held.as_raw_fd());
        let name = format!("/memfd:{} (deleted)", Gate::name(ticket.token));
        if fs::read_link(&path)?.as_os_str() != name.as_str() {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (mut file, mut gate) =
            (File::options().read(true).write(true).open(path)?, Gate::new_zeroed());
        file.read_exact(gate.as_mut_bytes())?;
        Ok((file, gate))
    };
    open().map_err(|error| match Errno::from_io_error(&error) {
        None | Some(Errno::NOENT | Errno::SRCH) => Denial::NoGate,
        _ => failed("reach its owner, which may have exited, through /proc")(error).into(),
    })
}

/// For reading alone, so that it hangs up when the owner's end closes.
fn open_lifeline(ticket: Ticket, gate: &Gate) -> Result<OwnedFd, SystemError> {
    let path = format!("/proc/{}/fd/{}", ticket.process, gate.lifeline);
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    rustix::fs::open(path, flags, Mode::empty()).map_err(failed("watch the owner"))
}

fn is_any_ready<const N: usize>(files: [&OwnedFd; N]) -> Result<bool, SystemError> {
    let mut files = files.map(|file| PollFd::new(file, PollFlags::IN));
    let ready = retry_on_intr(|| poll(&mut files, Some(&Timespec::default())));
    ready.map(|count| count > 0).map_err(failed("watch the owner"))
}
