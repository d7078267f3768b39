//! The contiguous operations of a group.

use hydrant_core::shared::command::COPY_LIMIT;
use hydrant_core::{Address, Operation};
use zerocopy::IntoBytes;

use super::{Posting, Rest};
use crate::notices::check_notice;
use crate::pointer::Place;
use crate::runtime::{Goal, Posted};
use crate::{Event, GlobalPtr, Group, Notice, Number, Op, Plain, Rank, Result};

/// Up to here, copying a put that must let go of its source beats waiting for it.
const MOST_COPIED_NOW: usize = 64 << 10;

impl<'buffers> Group<'_, 'buffers> {
    /// Starts a [`Job::put`](crate::Job::put).
    #[inline(always)]
    pub fn put<T: Plain>(&self, to: GlobalPtr<T>, data: &'buffers [T]) -> Result<()> {
        self.put_bytes(to.place, data.as_bytes())
    }

    /// Starts a put whose source is free again when this returns.
    ///
    /// Up to 64 KiB are copied. More is waited for, unless it can be staged for an engine.
    #[inline]
    pub fn put_now<T: Plain>(&self, to: GlobalPtr<T>, data: &[T]) -> Result<()> {
        self.start(|posting| posting.put_now(to.place, data.as_bytes()))
    }

    /// Starts a [`Job::write`](crate::Job::write).
    #[inline(always)]
    pub fn write<T: Plain>(&self, to: GlobalPtr<T>, value: T) -> Result<()> {
        if size_of::<T>() > COPY_LIMIT {
            return self.put_now(to, &[value]);
        }
        // One this small is copied before `put_bytes` returns.
        self.put_bytes(to.place, value.as_bytes())
    }

    /// Starts a [`Job::get`](crate::Job::get).
    #[inline(always)]
    pub fn get<T: Plain>(&self, from: GlobalPtr<T>, into: &'buffers mut [T]) -> Result<()> {
        self.begin(
            #[inline(always)]
            || self.job.begin_get(from.place, into.as_mut_bytes()),
        )
    }

    /// Starts a [`Job::copy`](crate::Job::copy). The source should stay as it is until the
    /// [`event`](Self::event) or, if it is on this rank, the [`local_event`](Self::local_event).
    #[inline]
    pub fn copy<T: Plain>(&self, from: GlobalPtr<T>, to: GlobalPtr<T>, count: usize) -> Result<()> {
        self.begin(|| {
            self.job.begin_copy(from.place, to.place, count.saturating_mul(size_of::<T>()))
        })
    }

    /// Starts a [`Job::fetch`](crate::Job::fetch), whose result goes to `earlier`.
    #[inline(always)]
    pub fn fetch<T: Number>(
        &self,
        at: GlobalPtr<T>,
        op: Op<T>,
        earlier: &'buffers mut T,
    ) -> Result<()> {
        self.begin(
            #[inline(always)]
            || self.job.begin_atomic(at.place, op.lower()?, Some(earlier.as_mut_bytes())),
        )
    }

    /// Starts a [`Job::update`](crate::Job::update). It needs no answer, so it costs what a put does.
    #[inline(always)]
    pub fn update<T: Number>(&self, at: GlobalPtr<T>, op: Op<T>) -> Result<()> {
        self.begin(
            #[inline(always)]
            || self.job.begin_atomic(at.place, op.lower()?, None),
        )
    }

    /// Sets `notice` at `rank`, once every write that this group has started to that rank is visible.
    ///
    /// # Errors
    ///
    /// The rank is unknown, the slot is out of range, or the value is zero.
    #[inline]
    pub fn notify(&self, rank: Rank, notice: Notice) -> Result<()> {
        check_notice(notice)?;
        self.job.directory.check_rank(rank)?;
        let board = Place::on_board(rank, Address::board(0));
        self.start(|posting| posting.notify(board, notice.slot, notice.value))
    }

    /// A [`put`](Self::put), then a [`notify`](Self::notify) to its target unless its segment has gone.
    #[inline]
    pub fn put_notify<T: Plain>(
        &self,
        to: GlobalPtr<T>,
        data: &'buffers [T],
        notice: Notice,
    ) -> Result<()> {
        self.write_then_notify(to.place, notice, || self.job.begin_put(to.place, data.as_bytes()))
    }

    /// A [`get`](Self::get), which sets `notice` on this rank once its own data is here.
    pub fn get_notify<T: Plain>(
        &self,
        from: GlobalPtr<T>,
        into: &'buffers mut [T],
        notice: Notice,
    ) -> Result<()> {
        self.read_then_notify(notice, || self.job.begin_get(from.place, into.as_mut_bytes()))
    }

    /// Ends a [`split`](Self::split) as dropping it does, and sets `notice` on this rank once all
    /// that it has started has succeeded.
    pub fn notify_when_done(self, notice: Notice) -> Result<()> {
        check_notice(notice)?;
        self.job.with(|runtime| runtime.notify_when_done(self.tag, notice))
    }

    /// A [`copy`](Self::copy), which sets `notice` on the rank that it goes to, as
    /// [`put_notify`](Self::put_notify) or [`get_notify`](Self::get_notify) does.
    #[inline]
    pub fn copy_notify<T: Plain>(
        &self,
        from: GlobalPtr<T>,
        to: GlobalPtr<T>,
        count: usize,
        notice: Notice,
    ) -> Result<()> {
        let copy =
            || self.job.begin_copy(from.place, to.place, count.saturating_mul(size_of::<T>()));
        if from.rank() == self.job.rank() {
            self.write_then_notify(to.place, notice, copy)
        } else {
            self.read_then_notify(notice, copy)
        }
    }

    #[inline(always)]
    fn put_bytes(&self, to: Place, data: &[u8]) -> Result<()> {
        let Some(target) = self.at_hand(to, data.len()) else {
            return self.begin(
                #[inline(always)]
                || self.job.begin_put(to, data),
            );
        };
        super::store(target, data);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn begin<'a>(
        &self,
        operation: impl FnOnce() -> Result<Option<Rest<'a>>>,
    ) -> Result<()> {
        self.charge()?;
        match operation() {
            Ok(None) => Ok(()),
            Ok(Some(Rest { peer, operation: Operation::PutCopy { to, data } })) => {
                self.post_copy(peer, to, data)
            }
            Ok(Some(rest)) => self.post(rest),
            Err(error) => self.refund(Err(error), false),
        }
    }

    /// The commonest operation has a way of its own, on which none is built in memory.
    #[inline(never)]
    fn post_copy(&self, peer: Rank, to: Address, data: &[u8]) -> Result<()> {
        let posted = self.job.with(
            #[inline(always)]
            |runtime| runtime.router.remote.put_copy(peer, to, data, self.tag),
        );
        if posted == Ok(true) {
            if let Some(tracer) = self.job.tracer {
                tracer.operation(peer, &Operation::PutCopy { to, data });
            }
            Ok(())
        } else {
            self.post(Rest { peer, operation: Operation::PutCopy { to, data } })
        }
    }

    #[inline(never)]
    fn post(&self, rest: Rest) -> Result<()> {
        let mut posting = Posting::new(self.job, self.tag);
        // SAFETY: every buffer that outlasts `begin` is borrowed for `'buffers`. That is for ever,
        // or until a scope has ended, which leaves its tags done or released.
        let outcome = unsafe { posting.post(Some(rest)) };
        self.refund(outcome, posting.begun)
    }

    #[inline(always)]
    fn write_then_notify<'a>(
        &self,
        to: Place,
        notice: Notice,
        write: impl FnOnce() -> Result<Option<Rest<'a>>>,
    ) -> Result<()> {
        check_notice(notice)?;
        // A store to mapped memory takes no lock, and must not be made if the notification would fail.
        self.job.check_callable()?;
        self.start(|posting| {
            let (Notice { slot, value }, mut rest) = (notice, write()?);
            let may_fail = rest.as_ref().is_some_and(Rest::needs_pins);
            if let (Some(&Rest { peer, operation }), None) = (rest.as_ref(), self.job.tracer) {
                // A small write then shares its frame with the notification. This way leaves no marks.
                let pair = [operation, Operation::Notify { slot, value, guard: to.address() }];
                // SAFETY: as in `post`.
                match self.job.with(|runtime| unsafe {
                    runtime.router.remote.post_pair(peer, pair, self.tag)
                })? {
                    Posted::All => return Ok(()),
                    Posted::Part => rest = None,
                    Posted::Nothing => {}
                }
            }
            // SAFETY: as in `post`.
            unsafe { posting.post(rest) }?;
            if may_fail {
                // A core holds a notification back only for the writes that it has at the time.
                self.event().wait()?;
            }
            posting.notify(to, slot, value)
        })
    }

    fn read_then_notify<'a>(
        &self,
        notice: Notice,
        read: impl FnOnce() -> Result<Option<Rest<'a>>>,
    ) -> Result<()> {
        check_notice(notice)?;
        self.start(|posting| {
            let own = self.split()?;
            let mut part = Posting::new(self.job, own.tag);
            // SAFETY: as in `post`.
            let posted = unsafe { part.post(read()?) };
            posting.begun = part.begun;
            posted?;
            own.notify_when_done(notice)
        })
    }
}

impl Posting<'_> {
    fn put_now(&mut self, to: Place, data: &[u8]) -> Result<()> {
        let (job, Some(rest)) = (self.job, self.job.begin_put(to, data)?) else { return Ok(()) };
        if data.len() <= MOST_COPIED_NOW {
            let mut pieces = (0..)
                .step_by(COPY_LIMIT)
                .zip(data.chunks(COPY_LIMIT).chain(data.is_empty().then_some(data)));
            // SAFETY: each piece is copied before `post` returns.
            return pieces.try_for_each(|(at, piece)| unsafe {
                self.post(job.begin_put(to.moved(Some(at)), piece)?)
            });
        }
        let own = job.with(|runtime| runtime.router.remote.tags.open(Some(self.tag)))??;
        let mut part = Posting::new(job, own);
        // SAFETY: the source is free, or released below, before this returns.
        let posted = unsafe { part.post(Some(rest)) };
        self.begun = part.begun;
        let unwinding = LetGo { posting: self, own };
        let freed = Event { job, tag: Some(own), goal: Goal::SourcesFree }.wait();
        drop(unwinding);
        // Running out of time only means that the rest was copied after all.
        posted.and(
            freed.or_else(|error| if error == crate::Error::TIMEOUT { Ok(()) } else { Err(error) }),
        )
    }
}

/// Hands a put over to its group, with a copy of whatever it has yet to send.
struct LetGo<'a, 'job> {
    posting: &'a Posting<'job>,
    own: crate::runtime::Tag,
}

impl Drop for LetGo<'_, '_> {
    fn drop(&mut self) {
        let _ = self.posting.job.with(|runtime| {
            // SAFETY: the source is still borrowed by the call that this ends.
            unsafe { runtime.router.remote.release_one(self.own) };
            runtime.router.remote.tags.bequeath(self.own, self.posting.tag);
        });
    }
}
