//! One-sided access: loads and stores where the target is mapped, and the core where it is not.
//!
//! Buffers reach the core as bare addresses, so each call here says what keeps its buffer alive.

mod blocking;
mod calls;
mod grouped;
mod listed;
mod strided;
mod transfer;
mod view;

use hydrant_core::shared::command::{COPY_LIMIT, Command};
use hydrant_core::shared::direct::{after_get, before_put};
use hydrant_core::{Address, Atomic, Operation};
use hydrant_offload::raw;

pub use self::calls::Payload;
pub use self::strided::Dim;
pub(crate) use self::transfer::Shelved;
pub use self::transfer::Transfer;
pub use self::view::View;
use crate::cell::Mapped;
use crate::error::refused;
use crate::pointer::Place;
use crate::runtime::{Posted, Tag};
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, Job, Rank, Result};

/// What is left to do when a target is not mapped here. It has been checked.
pub(crate) struct Rest<'a> {
    peer: Rank,
    operation: Operation<'a>,
}

impl Rest<'_> {
    /// Whether it is a write with an end in paged memory.
    #[inline(always)]
    fn needs_pins(&self) -> bool {
        match self.operation {
            Operation::PutCopy { to, .. } => to.is_paged(),
            Operation::Put { to, from, .. } => to.is_paged() || from.is_paged(),
            _ => false,
        }
    }
}

fn private(buffer: *const u8) -> Address {
    Address::private(buffer.expose_provenance() as u64)
}

/// A put to mapped memory.
#[inline(always)]
fn store(target: Mapped, data: &[u8]) {
    before_put();
    target.store(data);
}

/// A get from mapped memory.
#[inline(always)]
fn load(source: Mapped, into: &mut [u8]) {
    // SAFETY: both ranges are valid for the shorter length.
    unsafe { std::ptr::copy(source.start, into.as_mut_ptr(), into.len().min(source.len)) };
    after_get();
}

/// Each of these checks an access, and does it at once if the target is mapped.
impl Job {
    #[inline(always)]
    fn begin_put<'a>(&self, to: Place, data: &'a [u8]) -> Result<Option<Rest<'a>>> {
        let Some(target) = self.directory.find(to, data.len())? else {
            let operation = if data.len() <= COPY_LIMIT {
                Operation::PutCopy { to: to.address(), data }
            } else {
                Operation::Put {
                    to: to.address(),
                    from: private(data.as_ptr()),
                    len: data.len() as u64,
                }
            };
            return Ok(Some(Rest { peer: to.rank, operation }));
        };
        store(target, data);
        Ok(None)
    }

    #[inline(always)]
    fn begin_get(&self, from: Place, into: &mut [u8]) -> Result<Option<Rest<'static>>> {
        let Some(source) = self.directory.find(from, into.len())? else {
            let (len, into) = (into.len() as u64, private(into.as_mut_ptr()));
            return Ok(Some(Rest {
                peer: from.rank,
                operation: Operation::Get { from: from.address(), into, len },
            }));
        };
        load(source, into);
        Ok(None)
    }

    #[inline]
    fn begin_copy(&self, from: Place, to: Place, len: usize) -> Result<Option<Rest<'static>>> {
        let ends = (self.directory.find(from, len)?, self.directory.find(to, len)?);
        let outward = self.is_outward(from, to)?;
        if let (Some(source), Some(target)) = ends {
            before_put();
            // SAFETY: both ranges are valid for this length.
            unsafe { std::ptr::copy(source.start, target.start, len) };
            after_get();
            return Ok(None);
        }
        let (source, target, len) = (from.address(), to.address(), len as u64);
        Ok(Some(match outward {
            true => {
                Rest { peer: to.rank, operation: Operation::Put { to: target, from: source, len } }
            }
            false => Rest {
                peer: from.rank,
                operation: Operation::Get { from: source, into: target, len },
            },
        }))
    }

    /// Whether a copy is a put rather than a get.
    #[inline]
    fn is_outward(&self, from: Place, to: Place) -> Result<bool> {
        if from.rank != self.rank() && to.rank != self.rank() {
            return Err(Cause::ThirdParty { from: from.rank, to: to.rank }.into());
        }
        Ok(from.rank == self.rank())
    }

    /// `earlier`, if given, has the word's size.
    #[inline(always)]
    fn begin_atomic(
        &self,
        at: Place,
        op: Atomic,
        earlier: Option<&mut [u8]>,
    ) -> Result<Option<Rest<'static>>> {
        let word = self.directory.find(at, op.width())?;
        if at.offset % op.width() as i64 != 0 {
            return Err(Cause::Misaligned.into());
        }
        let Some(word) = word else {
            let operation = match earlier {
                Some(into) => {
                    Operation::Fetch { at: at.address(), op, into: private(into.as_mut_ptr()) }
                }
                None => Operation::Update { at: at.address(), op },
            };
            return Ok(Some(Rest { peer: at.rank, operation }));
        };
        // SAFETY: the word is mapped.
        let bits = unsafe { raw::atomic(word.start, op) }.map_err(refused)?;
        if let Some(into) = earlier {
            into.copy_from_slice(&bits.to_le_bytes()[..op.width()]);
        }
        Ok(None)
    }
}

/// One call's posts under a tag.
pub(crate) struct Posting<'job> {
    job: &'job Job,
    tag: Tag,
    /// Some part has taken effect or will, so the call can no longer be declined.
    pub begun: bool,
}

impl<'job> Posting<'job> {
    #[inline(always)]
    pub fn new(job: &'job Job, tag: Tag) -> Self {
        Self { job, tag, begun: false }
    }

    /// Hands `rest` to the core, if there is one, waiting for room if need be.
    ///
    /// # Safety
    ///
    /// The buffer that it names is left alone until the tag is done or released, or the job is
    /// poisoned. That of a copied put need only last the call.
    #[inline(always)]
    unsafe fn post(&mut self, rest: Option<Rest>) -> Result<()> {
        if let Some(Rest { peer, operation }) = rest {
            // SAFETY: the caller's promise.
            unsafe { self.command(peer, Command::Post(operation))? };
        }
        self.begun = true;
        Ok(())
    }

    /// # Safety
    ///
    /// As for `post`.
    #[inline(never)]
    pub unsafe fn command(&mut self, peer: Rank, mut command: Command) -> Result<()> {
        let (job, tag) = (self.job, self.tag);
        if let (Some(tracer), Command::Post(operation)) = (job.tracer, &command) {
            tracer.operation(peer, operation);
        }
        let mut attempt = || {
            // SAFETY: the caller's promise.
            let posted = job
                .with(|runtime| unsafe { runtime.router.remote.post(peer, &mut command, tag) })??;
            self.begun |= posted != Posted::Nothing;
            Ok(((posted == Posted::All).then_some(()), self.begun))
        };
        attempt()?.0.map_or_else(|| job.wait_for_room(Want::Room(peer), Wake::Rung, attempt), Ok)
    }

    /// Sets a notification at `guard`'s rank after the tag's earlier writes, if `guard` exists.
    pub fn notify(&mut self, guard: Place, slot: u32, value: u32) -> Result<()> {
        let tag = self.tag;
        if !self.job.with(
            #[inline(always)]
            |runtime| runtime.router.notify_directly(guard.rank, slot, value, tag),
        )? {
            let operation = Operation::Notify { slot, value, guard: guard.address() };
            // SAFETY: it names no buffer.
            unsafe { self.command(guard.rank, Command::Post(operation))? };
        }
        self.begun = true;
        Ok(())
    }
}
