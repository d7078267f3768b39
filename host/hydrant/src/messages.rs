//! Registering handlers, and sending requests to them.

use hydrant_core::message::{self as wire, Class, Payload};
use zerocopy::IntoBytes;

use crate::runtime::Handlers;
use crate::wait::Wake;
use crate::witness::Want;
use crate::{
    Cause, Error, GlobalPtr, Job, MAX_HANDLERS, Message, Plain, Rank, ReplyHandler, Request,
    RequestHandler, Result,
};

impl Job {
    /// Registers a handler for requests. *Collective*, so that no message can find it missing.
    ///
    /// Handlers run one at a time, inside this rank's polls and waits, and should be brief.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    ///
    /// # let job = hydrant::Job::join()?;
    /// let answer = Arc::new(AtomicU32::new(0));
    /// let seen = answer.clone();
    /// let result = job.on_reply(move |reply| seen.store(reply.args()[0], Relaxed))?;
    /// let sum = job.on_request(move |request| {
    ///     let total = request.payload_as::<u32>().unwrap().iter().sum();
    ///     request.reply_short(result, &[total]).unwrap();
    /// })?;
    ///
    /// job.request_medium(0, sum, &[], &[1u32, 2, 3])?;
    /// job.wait_until(|| answer.load(Relaxed) == 6)?;
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// There are [`MAX_HANDLERS`] already, or another rank made a different collective call.
    pub fn on_request(
        &self,
        handler: impl FnMut(Request) + Send + 'static,
    ) -> Result<RequestHandler> {
        self.register(Class::Request, "on_request", 1, |it| it.add_request(handler))
            .map(RequestHandler)
    }

    /// Registers a handler for replies. *Collective*, as [`on_request`](Self::on_request) is.
    pub fn on_reply(&self, handler: impl FnMut(Message) + Send + 'static) -> Result<ReplyHandler> {
        self.register(Class::Reply, "on_reply", 1, |it| it.add_reply(handler)).map(ReplyHandler)
    }

    /// Registers `count` clones of a handler for requests in one call. They are numbered in a row
    /// from the one returned, and [`Message::handler`] says which was sent to. *Collective.*
    pub fn on_requests(
        &self,
        count: usize,
        handler: impl FnMut(Request) + Clone + Send + 'static,
    ) -> Result<RequestHandler> {
        let add = |it: &mut Handlers| (0..count).for_each(|_| it.add_request(handler.clone()));
        self.register(Class::Request, &format!("on_requests, for {count},"), count, add)
            .map(RequestHandler)
    }

    /// As [`on_requests`](Self::on_requests), for replies.
    pub fn on_replies(
        &self,
        count: usize,
        handler: impl FnMut(Message) + Clone + Send + 'static,
    ) -> Result<ReplyHandler> {
        let add = |it: &mut Handlers| (0..count).for_each(|_| it.add_reply(handler.clone()));
        self.register(Class::Reply, &format!("on_replies, for {count},"), count, add)
            .map(ReplyHandler)
    }

    fn register(
        &self,
        class: Class,
        label: &str,
        count: usize,
        add: impl FnOnce(&mut Handlers),
    ) -> Result<u32> {
        let mut launcher = self.launcher()?;
        let resumes = launcher.resumes(label)?;
        let index = self.with(|runtime| runtime.router.handlers[class as usize])?
            - if resumes { count } else { 0 };
        if count > MAX_HANDLERS - index {
            return Err(Cause::Limit { what: "handlers of one kind", most: MAX_HANDLERS }.into());
        }
        // A faster rank may use it while this one still waits, so a repeat keeps the first.
        if !resumes {
            self.with(|runtime| {
                add(&mut runtime.handlers);
                runtime.router.handlers[class as usize] = index + count;
            })?;
        }
        match launcher.exchange(self, label, &()) {
            Err(error) if error != Error::TIMEOUT => self.with(|runtime| {
                runtime.handlers.truncate(class, index);
                runtime.router.handlers[class as usize] = index;
                Err(error)
            })?,
            outcome => outcome.map(|_| index as u32),
        }
    }

    /// Sends up to [`MAX_ARGS`](crate::MAX_ARGS) arguments to `handler` on rank `to`.
    ///
    /// It returns once the message is on its way, and polls if it has to wait for room.
    ///
    /// # Errors
    ///
    /// The rank or the handler is unknown, or the message is too large.
    #[inline(always)]
    pub fn request_short(&self, to: Rank, handler: RequestHandler, args: &[u32]) -> Result<()> {
        self.request(to, handler, args, Payload::None)
    }

    /// Sends arguments and a copy of up to [`max_medium`](Self::max_medium) bytes, which the handler can read.
    #[inline]
    pub fn request_medium<T: Plain>(
        &self,
        to: Rank,
        handler: RequestHandler,
        args: &[u32],
        payload: &[T],
    ) -> Result<()> {
        self.request(to, handler, args, Payload::Medium(payload.as_bytes()))
    }

    /// Puts `payload`, of any size, at `to`, and then runs `handler` on that rank.
    ///
    /// Across a network, one that a Medium could not hold is waited for as a put is.
    pub fn request_long<T: Plain>(
        &self,
        to: GlobalPtr<T>,
        handler: RequestHandler,
        args: &[u32],
        payload: &[T],
    ) -> Result<()> {
        let (address, bytes) = (to.place.address(), payload.as_bytes());
        if self.directory.find(to.place, bytes.len())?.is_none() && bytes.len() <= self.max_medium {
            return self.request(to.rank(), handler, args, Payload::Long(address, bytes));
        }
        // A request that will be refused or declined must not write anything.
        let landed = Payload::Landed(address, bytes.len() as u64);
        self.with(|runtime| {
            runtime.router.compose(Class::Request, handler.0, args, landed).map(drop)
        })??;
        if crate::patience::Patience::current().immediate {
            drop(self.prepare_long(to, args.len(), 0)?);
        }
        self.put(to, payload)?;
        // Now that it has written, it can time out but not be declined.
        let message = wire::Message { handler: handler.0 as u8, args, payload: landed };
        self.request_when_room(to.rank(), message, true)
    }

    #[inline(always)]
    fn request(
        &self,
        to: Rank,
        handler: RequestHandler,
        args: &[u32],
        payload: Payload,
    ) -> Result<()> {
        let sent = self.with(
            #[inline(always)]
            |runtime| -> Result<bool> {
                let message = runtime.router.compose(Class::Request, handler.0, args, payload)?;
                Ok(runtime.router.request(to, &message))
            },
        )??;
        if sent {
            Ok(())
        } else {
            self.request_when_room(
                to,
                wire::Message { handler: handler.0 as u8, args, payload },
                false,
            )
        }
    }

    /// There is never room for an unknown rank, which keeps that check off the fast path.
    #[inline(never)]
    fn request_when_room(&self, to: Rank, message: wire::Message, begun: bool) -> Result<()> {
        self.directory.check_rank(to)?;
        let attempt = || {
            self.directory.check_present(to)?;
            self.with(|runtime| (runtime.router.request(to, &message).then_some(()), begun))
        };
        attempt()?.0.map_or_else(
            || self.wait_for_room(Want::Room(to), self.wake_for_room(to)?, attempt),
            Ok,
        )
    }

    /// A neighbour does not know who is waiting for room in its mailbox.
    fn wake_for_room(&self, to: Rank) -> Result<Wake<'static>> {
        self.with(|runtime| {
            if runtime.router.neighbourhood.get(to).is_some() { Wake::Unknown } else { Wake::Rung }
        })
    }
}
