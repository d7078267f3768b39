//! Registering handlers, and sending requests to them.

use hydrant_core::message::{self as wire, Class, Payload};
use zerocopy::IntoBytes;

use crate::runtime::{Runtime, Wake};
use crate::{
    Cause, GlobalPtr, Job, MAX_HANDLERS, MAX_MEDIUM, Message, Plain, Rank, ReplyHandler, Request,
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
    /// job.wait_until(|| answer.load(Relaxed) == 6);
    /// # Ok::<(), hydrant::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// There are [`MAX_HANDLERS`] already, or another rank made a different collective call.
    pub fn on_request(
        &self,
        handler: impl Fn(Request) + Send + Sync + 'static,
    ) -> Result<RequestHandler> {
        self.register(Class::Request, "on_request", |it| {
            it.handlers.requests.push(Box::new(handler))
        })
        .map(RequestHandler)
    }

    /// Registers a handler for replies. *Collective*, as [`on_request`](Self::on_request) is.
    pub fn on_reply(
        &self,
        handler: impl Fn(Message) + Send + Sync + 'static,
    ) -> Result<ReplyHandler> {
        self.register(Class::Reply, "on_reply", |it| it.handlers.replies.push(Box::new(handler)))
            .map(ReplyHandler)
    }

    fn register(&self, class: Class, label: &str, add: impl FnOnce(&mut Runtime)) -> Result<u32> {
        let index = self.with(|runtime| runtime.router.handlers[class as usize]);
        if index == MAX_HANDLERS {
            return Err(Cause::Limit { what: "handlers of one kind", most: MAX_HANDLERS }.into());
        }
        // A faster rank may use it while this one still waits.
        self.with(|runtime| {
            add(runtime);
            runtime.router.handlers[class as usize] = index + 1;
        });
        self.exchange(label, &()).map(|_| index as u32).inspect_err(|_| {
            self.with(|runtime| {
                runtime.handlers.truncate(class, index);
                runtime.router.handlers[class as usize] = index;
            })
        })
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

    /// Sends arguments and a copy of up to [`MAX_MEDIUM`] bytes, which the handler can read.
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
    /// Across a network, one of over [`MAX_MEDIUM`] bytes is waited for as a put is.
    pub fn request_long<T: Plain>(
        &self,
        to: GlobalPtr<T>,
        handler: RequestHandler,
        args: &[u32],
        payload: &[T],
    ) -> Result<()> {
        let (address, bytes) = (to.place.address(), payload.as_bytes());
        if self.directory.find(to.place, bytes.len())?.is_none() && bytes.len() <= MAX_MEDIUM {
            return self.request(to.rank(), handler, args, Payload::Long(address, bytes));
        }
        // A request that will be refused must not write anything.
        self.with(|runtime| {
            runtime.router.compose(Class::Request, handler.0, args, Payload::None)
        })?;
        self.put(to, payload)?;
        self.request(to.rank(), handler, args, Payload::Landed(address, bytes.len() as u64))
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
        )?;
        if sent {
            Ok(())
        } else {
            self.request_when_room(to, wire::Message { handler: handler.0 as u8, args, payload })
        }
    }

    /// There is never room for an unknown rank, which keeps that check off the fast path.
    #[inline(never)]
    fn request_when_room(&self, to: Rank, message: wire::Message) -> Result<()> {
        self.directory.check_rank(to)?;
        // A neighbour does not know who is waiting for room in its mailbox.
        let mapped = self.with(|runtime| runtime.router.neighbourhood.get(to).is_some());
        let wake = if mapped { Wake::Looking } else { Wake::Rung };
        self.wait(wake, || self.with(|runtime| runtime.router.request(to, &message)).then_some(()));
        Ok(())
    }
}
