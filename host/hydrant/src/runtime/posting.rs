//! Handing one-sided operations to the core, and taking their buffers back.

use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Core, Declined, Fault, Operation, Queued, Rank};
use hydrant_offload::Inline;

use super::remote::Placement;
use super::{Remote, Tag};
use crate::Result;
use crate::error::refused;
use crate::patience::Patience;

/// How much of a command there was room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Posted {
    Nothing,
    Part,
    All,
}

/// Whether an operation reads its source until it finishes.
#[inline(always)]
pub(super) fn holds_source(command: &Command) -> bool {
    matches!(command, Command::Post(Operation::Put { .. } | Operation::PutStrided { .. }))
}

/// Buffers are released when a call runs out of time, which one with no limit never does.
#[inline(always)]
fn foresee_release(core: &mut Core, operation: &Operation) {
    if matches!(*operation, Operation::Put { len, .. } | Operation::Get { len, .. } if len >= core.least_native())
    {
        core.expect_release(Patience::current().deadline.is_some());
    }
}

impl Remote {
    /// Posts a write and a notification to leave together, if an inline core has room for the write.
    ///
    /// The notification may still be declined, which gives `Part`.
    ///
    /// # Safety
    ///
    /// As for [`post`](Self::post).
    pub unsafe fn post_pair(&mut self, peer: Rank, operations: [Operation; 2], tag: Tag) -> Posted {
        let (None, Placement::Inline(inline)) = (self.fate(peer), &mut self.placement) else {
            return Posted::Nothing;
        };
        let (mut posted, mut fresh) = (0, false);
        for operation in operations {
            let holds_source = holds_source(&Command::Post(operation));
            foresee_release(&mut inline.core, &operation);
            let Ok(queued) =
                inline.core.post(peer, operation, tag.tally(holds_source), &inline.memory)
            else {
                break;
            };
            self.tags.count_posted(tag, holds_source);
            (posted, fresh) = (posted + 1, fresh || queued == Queued::Fresh);
        }
        if fresh {
            self.push(peer);
        }
        [Posted::Nothing, Posted::Part, Posted::All][posted]
    }

    /// A short way to [`post`](Self::post) a copied put. If it returns false, nothing was done.
    #[inline(always)]
    pub fn put_copy(&mut self, peer: Rank, to: Address, data: &[u8], tag: Tag) -> bool {
        let operation = Operation::PutCopy { to, data };
        let posted = match &mut self.placement {
            _ if self.tags.obituary.fate(peer).is_some() => None,
            Placement::Inline(inline) => {
                inline.core.post(peer, operation, tag.tally(false), &inline.memory).ok()
            }
            Placement::Engine(engine) => engine
                .push(peer, &Command::Post(operation), tag.tally(false))
                .then_some(Queued::Batched),
        };
        posted.map(|queued| self.note_posted(peer, tag, false, queued)).is_some()
    }

    /// Posts as much of `command` as there is room for, and leaves the rest in it.
    ///
    /// # Safety
    ///
    /// A private address in it is that of a buffer which is left alone until `tag` is done or
    /// released, or until this is never called into again.
    #[inline(always)]
    pub unsafe fn post(&mut self, peer: Rank, command: &mut Command, tag: Tag) -> Result<Posted> {
        if let Command::Post(operation) = command {
            self.check_target(peer, operation)?;
        }
        let holds_source = holds_source(command);
        let posted = match (&mut self.placement, &*command) {
            (Placement::Inline(inline), Command::Post(operation)) => {
                foresee_release(&mut inline.core, operation);
                inline.core.post(peer, *operation, tag.tally(holds_source), &inline.memory)
            }
            (Placement::Inline(inline), &Command::Invalidate(at, len, deleted)) => {
                let Inline { core, memory, .. } = &mut **inline;
                core.invalidate((at, len), deleted, tag.tally(false), memory)
                    .map(|()| Queued::Fresh)
            }
            (Placement::Inline(_), _) => Err(Fault::Malformed.into()),
            (Placement::Engine(engine), _) => {
                // SAFETY: the caller's promise.
                return Ok(unsafe { engine.post(peer, command, tag, &mut self.tags) });
            }
        };
        match posted {
            Ok(queued) => self.note_posted(peer, tag, holds_source, queued),
            Err(Declined::Busy) => return Ok(Posted::Nothing),
            Err(Declined::Invalid(fault)) => return Err(refused(fault)),
        }
        Ok(Posted::All)
    }

    #[inline(always)]
    fn note_posted(&mut self, peer: Rank, tag: Tag, holds_source: bool, queued: Queued) {
        self.tags.count_posted(tag, holds_source);
        if queued == Queued::Fresh {
            self.push(peer);
        }
    }

    /// Lets go of a tag, and of the buffers of all that is under it or was split from it.
    ///
    /// # Safety
    ///
    /// Those buffers are still valid.
    #[cold]
    pub unsafe fn release(&mut self, tag: Tag) {
        self.tags.adopt_forgotten(Some(tag));
        for member in self.tags.descendants(tag) {
            // SAFETY: the caller's promise.
            unsafe { self.release_one(member) };
        }
        self.tags.bequeath(tag, Tag::ABANDONED);
    }

    /// Has the operations under `tag` itself stop using private buffers. They still finish.
    ///
    /// # Safety
    ///
    /// As for `release`.
    pub unsafe fn release_one(&mut self, tag: Tag) {
        if self.tags.is_done(tag) {
            return;
        }
        // A notification would say that data is here which has been thrown away.
        self.tags.account(tag).discarded = true;
        self.recall_buffers(tag);
        let inline = match &mut self.placement {
            Placement::Inline(inline) => inline,
            Placement::Engine(engine) => return engine.release(tag),
        };
        for holds_source in [false, true] {
            inline.core.release(tag.tally(holds_source), |from, len| {
                // SAFETY: the range is part of a buffer that is still valid.
                let copy = unsafe {
                    std::slice::from_raw_parts(
                        std::ptr::with_exposed_provenance::<u8>(from.offset as usize),
                        len as usize,
                    )
                }
                .to_vec();
                let address = Address::private(copy.as_ptr().expose_provenance() as u64);
                self.tags.keep(tag, Box::new(copy));
                address
            });
        }
        inline.await_released();
        self.watch.kick();
    }
}
