//! The owner's side of a gate.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use hydrant_core::shared::{Backing, Listing, Offer};
use rustix::rand::{GetRandomFlags, getrandom};
use zerocopy::IntoBytes;

use super::view::View;
use super::{Gate, Grant, Ticket};
use crate::error::{SystemError, failed};
use crate::mapping::memory_file;
use crate::{Arena, Kicker, Layout, Mapping};

/// Keeps a gate open until it is dropped.
pub struct Invitation {
    ticket: Ticket,
    view: View,
    /// The files that visitors open by number, and which must therefore outlive the job.
    _files: (File, Arc<OwnedFd>, Kicker),
    /// An `exec` leaves the process alive, but closes this.
    _lifeline: io::PipeWriter,
}

impl Invitation {
    /// Offers the segment that this rank, whose arena and bell these are, has listed as `listing`.
    pub fn new(
        (arena, layout, bell): (&Arena, Layout, &Kicker),
        listing: Listing,
        grant: Grant,
    ) -> Result<Self, SystemError> {
        let Backing::File { descriptor, offset, len } = listing.backing else {
            return Err(failed("offer bound memory")(io::ErrorKind::Unsupported));
        };
        let mut token = 0u128;
        // The kernel never cuts so short a request.
        getrandom(token.as_mut_bytes(), GetRandomFlags::empty())
            .map_err(failed("get random bytes"))?;
        let (_, lifeline) = io::pipe().map_err(failed("make a pipe"))?;
        let gate = Gate {
            state: Offer::OPEN,
            segment: grant.segment,
            writable: grant.writable.into(),
            generation: listing.generation,
            file: descriptor,
            arena: number(arena.file()),
            bell: number(&bell.0),
            lifeline: number(&lifeline),
            notices: [grant.notices.start, grant.notices.end],
            offset,
            len,
            element: grant.element,
            board_at: layout.board_at(),
        };
        let size = size_of::<Gate>() as u64;
        let file = File::from(memory_file(&Gate::name(token), size)?);
        file.write_all_at(gate.as_bytes(), 0).map_err(failed("write shared memory"))?;
        Ok(Self {
            ticket: Ticket { process: std::process::id(), descriptor: number(&file), token },
            view: View::new(Mapping::new(&file, 0, size)?),
            _files: (file, arena.file(), bell.clone()),
            _lifeline: lifeline,
        })
    }

    /// What a visitor needs.
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// False in a forked child, whose copy must not end its parent's offer.
    pub fn is_ours(&self) -> bool {
        self.ticket.process == std::process::id()
    }
}

impl Drop for Invitation {
    fn drop(&mut self) {
        if self.is_ours() {
            self.view.offer().withdraw();
        }
    }
}

fn number(file: impl AsFd) -> u32 {
    file.as_fd().as_raw_fd() as u32
}
