//! Messages whose payload is built in place.

use std::fmt;
use std::marker::PhantomData;

use hydrant_core::message::{self as wire, Class, MAX_ARGS, Payload};
use hydrant_offload::Guard;

use crate::directory::Directory;
use crate::handler::check_destination;
use crate::pointer::Place;
use crate::runtime::{Router, Runtime};
use crate::wait::Wake;
use crate::witness::Want;
use crate::{Cause, GlobalPtr, Job, Rank, ReplyHandler, Request, RequestHandler, Result};

/// A message with room for its payload in the link's or the engine's own queue, which saves a copy.
///
/// `H` is the kind of handler that it goes to. Dropping it cancels it. While it is open, this
/// rank's other threads wait to communicate, and this one may not, nor may it leave a scope.
///
/// ```
/// # let job = hydrant::Job::join()?;
/// let check = job.on_request(|request| assert_eq!(request.payload(), b"abc"))?;
/// let mut draft = job.prepare_medium(0, 1, 100)?;
/// draft.payload()[..3].copy_from_slice(b"abc");
/// draft.commit(check, &[7], 3)?;
/// # job.finish()?;
/// # Ok::<(), hydrant::Error>(())
/// ```
#[must_use = "dropping a draft cancels it"]
pub struct Draft<'a, H> {
    sender: Sender<'a>,
    directory: &'a Directory,
    room: Room,
    handler: PhantomData<H>,
}

enum Sender<'a> {
    Request(Guard<'a, Runtime>),
    Reply(&'a mut Router),
}

#[derive(Clone, Copy)]
struct Room {
    class: Class,
    to: Rank,
    args: usize,
    len: usize,
    /// Where a Long's payload goes.
    destination: Option<Place>,
}

impl Room {
    /// A message of its size. Its arguments have been counted.
    fn message(&self) -> wire::Message<'static> {
        let payload = Payload::Prepared(self.destination.map(Place::address), self.len);
        wire::Message { handler: 0, args: &[0; MAX_ARGS][..self.args], payload }
    }

    fn check(&self, router: &Router, directory: &Directory) -> Result<()> {
        directory.check_rank(self.to)?;
        if self.args > MAX_ARGS {
            return Err(Cause::TooManyArgs { count: self.args }.into());
        }
        router.check_size(self.message())?;
        let Some(destination) = self.destination else { return Ok(()) };
        // The length is checked once it is known.
        check_destination(destination, self.to)
            .and_then(|()| directory.find(destination, 0).map(drop))
    }
}

impl Job {
    /// Starts a Medium to `to`, with `args` arguments and up to `len` bytes. It waits for room.
    pub fn prepare_medium(
        &self,
        to: Rank,
        args: usize,
        len: usize,
    ) -> Result<Draft<'_, RequestHandler>> {
        self.prepare(Room { class: Class::Request, to, args, len, destination: None })
    }

    /// Starts a Long with `args` arguments and up to `len` bytes, which a Medium could hold.
    pub fn prepare_long<T>(
        &self,
        to: GlobalPtr<T>,
        args: usize,
        len: usize,
    ) -> Result<Draft<'_, RequestHandler>> {
        self.prepare(Room {
            class: Class::Request,
            to: to.rank(),
            args,
            len,
            destination: Some(to.place),
        })
    }

    fn prepare(&self, room: Room) -> Result<Draft<'_, RequestHandler>> {
        let attempt = || {
            let mut runtime = self.shared.runtime.lock().map_err(|error| self.locked_out(error))?;
            let router = &mut runtime.router;
            room.check(router, &self.directory)?;
            self.directory.check_present(room.to)?;
            let found = !router.remote.is_jammed(room.to)
                && router.prepare(room.class, room.to, &room.message()).is_some();
            Ok((found.then_some(runtime), false))
        };
        // An attempt keeps the lock, so it must not be made on the way to sleep, as with other wakes.
        let runtime = attempt()?
            .0
            .map_or_else(|| self.wait_for_room(Want::Room(room.to), Wake::Unknown, attempt), Ok)?;
        Ok(Draft {
            sender: Sender::Request(runtime),
            directory: &self.directory,
            room,
            handler: PhantomData,
        })
    }
}

impl<'a> Request<'a> {
    /// Starts a Medium reply with `args` arguments and up to `len` bytes.
    pub fn prepare_medium(self, args: usize, len: usize) -> Result<Draft<'a, ReplyHandler>> {
        self.prepare(args, len, None)
    }

    /// Starts a Long reply with `args` arguments and up to `len` bytes.
    pub fn prepare_long<T>(
        self,
        to: GlobalPtr<T>,
        args: usize,
        len: usize,
    ) -> Result<Draft<'a, ReplyHandler>> {
        self.prepare(args, len, Some(to.place))
    }

    fn prepare(
        self,
        args: usize,
        len: usize,
        destination: Option<Place>,
    ) -> Result<Draft<'a, ReplyHandler>> {
        let room = Room { class: Class::Reply, to: self.source(), args, len, destination };
        room.check(self.router, self.directory)?;
        let mut draft = Draft {
            sender: Sender::Reply(self.router),
            directory: self.directory,
            room,
            handler: PhantomData,
        };
        draft.payload();
        Ok(draft)
    }
}

impl<H> Draft<'_, H> {
    /// The bytes to fill in, aligned to 16. They start as anything.
    pub fn payload(&mut self) -> &mut [u8] {
        let room = self.room;
        self.router()
            .prepare(room.class, room.to, &room.message())
            .expect("the room is kept for the draft")
    }

    /// Gives a Long another place on the same rank to go to.
    pub fn redirect<T>(&mut self, to: GlobalPtr<T>) -> Result<()> {
        check_destination(to.place, self.room.to)?;
        self.directory.find(to.place, 0)?;
        *self
            .room
            .destination
            .as_mut()
            .ok_or(Cause::Shape("a Medium's payload goes to no address"))? = to.place;
        Ok(())
    }

    fn is_poisoned(&self) -> bool {
        matches!(&self.sender, Sender::Request(runtime) if runtime.is_poisoned())
    }

    fn router(&mut self) -> &mut Router {
        match &mut self.sender {
            Sender::Request(runtime) => &mut runtime.router,
            Sender::Reply(router) => router,
        }
    }
}

impl<H: Into<u32>> Draft<'_, H> {
    /// Sends it, with the first `len` bytes of its payload. This never waits.
    ///
    /// # Errors
    ///
    /// The handler is unknown, or it was prepared for other arguments or fewer bytes, or a Long's
    /// payload would leave its segment. It is cancelled then.
    pub fn commit(mut self, handler: H, args: &[u32], len: usize) -> Result<()> {
        let Room { class, to, destination, .. } = self.room;
        if self.is_poisoned() {
            return Err(Cause::Poisoned.into());
        }
        if args.len() != self.room.args {
            return Err(Cause::OtherArgs { prepared: self.room.args, count: args.len() }.into());
        }
        if len > self.room.len {
            return Err(Cause::PayloadTooLarge { len, most: self.room.len }.into());
        }
        destination.map(|place| self.directory.find(place, len)).transpose()?;
        let payload = Payload::Prepared(destination.map(Place::address), len);
        let router = self.router();
        let message = router.compose(class, handler.into(), args, payload)?;
        router.send_prepared(class, to, &message);
        Ok(())
    }
}

impl<H> Drop for Draft<'_, H> {
    fn drop(&mut self) {
        let Room { class, to, .. } = self.room;
        if !self.is_poisoned() {
            self.router().end_draft(class, to);
        }
    }
}

impl<H> fmt::Debug for Draft<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft")
            .field("to", &self.room.to)
            .field("len", &self.room.len)
            .finish_non_exhaustive()
    }
}
