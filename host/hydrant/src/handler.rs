//! What a handler is given, and the names by which handlers are sent to.

use std::fmt;
use std::ops::Deref;

use hydrant_core::message::{self as wire, Class, Payload};
use zerocopy::{FromBytes, IntoBytes};

use crate::cell::Mapped;
use crate::directory::Directory;
use crate::offload::Offloaded;
use crate::pointer::Place;
use crate::runtime::Router;
use crate::{Cause, GlobalPtr, Plain, Rank, Result, SharedCell};

/// Names a handler from [`Job::on_request`](crate::Job::on_request), on every rank.
///
/// It converts to and from a `u32`, to be sent as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestHandler(pub(crate) u32);

/// Names a handler from [`Job::on_reply`](crate::Job::on_reply), on every rank.
///
/// It converts to and from a `u32`, to be sent as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReplyHandler(pub(crate) u32);

macro_rules! as_argument {
    ($($handler:ident),*) => {$(
        impl From<$handler> for u32 {
            fn from(handler: $handler) -> Self {
                handler.0
            }
        }

        impl From<u32> for $handler {
            fn from(index: u32) -> Self {
                Self(index)
            }
        }
    )*};
}
as_argument!(RequestHandler, ReplyHandler, Offloaded);

/// A message that has arrived. A reply's handler gets just this, and so cannot reply.
///
/// A handler that calls into its job to send or wait gets [`Cause::InHandler`]. So does one-sided
/// access, except to memory that this process maps, which is plain loads and stores.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub(crate) source: Rank,
    pub(crate) handler: u8,
    pub(crate) args: &'a [u32],
    pub(crate) payload: Option<&'a [u8]>,
    pub(crate) landed: Option<&'a (GlobalPtr<u8>, Mapped)>,
}

/// What comes with a message besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    /// Nothing.
    Short,
    /// Bytes that the handler borrows.
    Medium,
    /// Bytes that were put in a segment.
    Long,
}

impl<'a> Message<'a> {
    /// The rank that sent it.
    #[inline]
    pub fn source(&self) -> Rank {
        self.source
    }

    /// The handler that it names, which converts to a [`RequestHandler`] or a [`ReplyHandler`].
    #[inline]
    pub fn handler(&self) -> u32 {
        self.handler.into()
    }

    /// How it was sent.
    #[inline]
    pub fn kind(&self) -> MessageKind {
        match (self.payload, self.landed) {
            (Some(_), _) => MessageKind::Medium,
            (_, Some(_)) => MessageKind::Long,
            _ => MessageKind::Short,
        }
    }

    /// Its arguments.
    #[inline]
    pub fn args(&self) -> &'a [u32] {
        self.args
    }

    /// A Medium's payload, aligned to 16 bytes. It is empty for a Short or a Long.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        self.payload.unwrap_or_default()
    }

    /// A Medium's payload as elements, or `None` if it is not a whole number of aligned ones.
    #[inline]
    pub fn payload_as<T: Plain>(&self) -> Option<&'a [T]> {
        if self.payload().is_empty() {
            Some(&[])
        } else {
            <[T]>::ref_from_bytes(self.payload()).ok()
        }
    }

    /// Where a Long's payload was put.
    #[inline]
    pub fn destination<T>(&self) -> Option<GlobalPtr<T>> {
        self.landed.map(|(place, _)| place.cast())
    }

    /// A Long's payload, in its segment, or `None` if it is not a whole number of aligned elements.
    #[inline]
    pub fn landed<T: Plain>(&self) -> Option<&'a [SharedCell<T>]> {
        SharedCell::slice(self.landed?.1)
    }
}

/// A request that has arrived: a [`Message`], and the right to reply to it once.
///
/// Room for the reply is set aside before the handler runs, so replying never waits. It uses the
/// request up, though its arguments and payload stay valid. A second reply does not compile:
///
/// ```compile_fail,E0382
/// # let job = hydrant::Job::join()?;
/// let pong = job.on_reply(|_| {})?;
/// job.on_request(move |request| {
///     request.reply_short(pong, &[1]).unwrap();
///     request.reply_short(pong, &[2]).unwrap();
/// })?;
/// # Ok::<(), hydrant::Error>(())
/// ```
pub struct Request<'a> {
    pub(crate) message: Message<'a>,
    pub(crate) router: &'a mut Router,
    pub(crate) directory: &'a Directory,
}

impl<'a> Deref for Request<'a> {
    type Target = Message<'a>;

    #[inline]
    fn deref(&self) -> &Message<'a> {
        &self.message
    }
}

impl Request<'_> {
    /// The most bytes in the payload of its reply.
    #[inline]
    pub fn max_reply(&self) -> usize {
        self.router.max_medium
    }

    /// Replies with arguments alone.
    ///
    /// # Errors
    ///
    /// As for [`Job::request_short`](crate::Job::request_short). Nothing is sent then.
    #[inline(always)]
    pub fn reply_short(self, handler: ReplyHandler, args: &[u32]) -> Result<()> {
        let message = self.router.compose(Class::Reply, handler.0, args, Payload::None)?;
        self.router.reply(self.message.source, &message);
        Ok(())
    }

    /// Replies with up to [`max_reply`](Self::max_reply) bytes for the handler to read.
    #[inline]
    pub fn reply_medium<T: Plain>(
        self,
        handler: ReplyHandler,
        args: &[u32],
        payload: &[T],
    ) -> Result<()> {
        let message = self.router.compose(
            Class::Reply,
            handler.0,
            args,
            Payload::Medium(payload.as_bytes()),
        )?;
        self.router.reply(self.message.source, &message);
        Ok(())
    }

    /// Replies with up to [`max_reply`](Self::max_reply) bytes that are at `to` before the handler runs.
    ///
    /// `to` is on the rank that sent the request.
    pub fn reply_long<T: Plain>(
        self,
        handler: ReplyHandler,
        args: &[u32],
        to: GlobalPtr<T>,
        payload: &[T],
    ) -> Result<()> {
        let (source, bytes) = (self.message.source, payload.as_bytes());
        check_destination(to.place, source)?;
        let mut message = self.router.compose(
            Class::Reply,
            handler.0,
            args,
            Payload::Long(to.place.address(), bytes),
        )?;
        if let Some(target) = self.directory.find(to.place, bytes.len())? {
            target.store(bytes);
            message.payload = Payload::Landed(to.place.address(), bytes.len() as u64);
        }
        self.router.reply(source, &message);
        Ok(())
    }
}

impl Router {
    /// Checks all that a message's sender gave, except addresses.
    #[inline(always)]
    pub(crate) fn compose<'a>(
        &self,
        class: Class,
        index: u32,
        args: &'a [u32],
        payload: Payload<'a>,
    ) -> Result<wire::Message<'a>> {
        if index as usize >= self.handlers[class as usize] {
            let class = if class == Class::Request { "request" } else { "reply" };
            return Err(Cause::UnknownHandler { class, index }.into());
        }
        self.check_size(wire::Message { handler: index as u8, args, payload })
    }

    #[inline(always)]
    pub(crate) fn check_size<'a>(&self, message: wire::Message<'a>) -> Result<wire::Message<'a>> {
        match (message.args.len(), message.carried()) {
            (count, _) if count > wire::MAX_ARGS => Err(Cause::TooManyArgs { count }.into()),
            (_, len) if len > self.max_medium => {
                Err(Cause::PayloadTooLarge { len, most: self.max_medium }.into())
            }
            _ => Ok(message),
        }
    }
}

/// A Long's payload goes to the rank that the message does.
pub(crate) fn check_destination(to: Place, target: Rank) -> Result<()> {
    if to.rank == target {
        Ok(())
    } else {
        Err(Cause::WrongRank { rank: to.rank, source_rank: target }.into())
    }
}

impl fmt::Debug for Message<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("source", &self.source)
            .field("args", &self.args)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.message).finish()
    }
}
