//! Running the handler that a message names.

use hydrant_core::message::{self as wire, Class, Payload};
use hydrant_core::shared::BODY_AT;
use hydrant_core::{Address, Rank};

use super::Router;
use crate::cell::Mapped;
use crate::directory::Directory;
use crate::{GlobalPtr, Message, Request};

type OnRequest = Box<dyn Fn(Request)>;
type OnReply = Box<dyn Fn(Message)>;

#[derive(Default)]
pub(crate) struct Handlers {
    pub requests: Vec<OnRequest>,
    pub replies: Vec<OnReply>,
    /// By class.
    pub handled: [u64; 2],
    /// Messages that name no handler or no memory here, which this library never sends.
    pub malformed: u64,
}

impl Handlers {
    pub fn truncate(&mut self, class: Class, len: usize) {
        match class {
            Class::Request => self.requests.truncate(len),
            Class::Reply => self.replies.truncate(len),
        }
    }

    #[inline(always)]
    pub fn run_encoded(
        &mut self,
        class: Class,
        source: Rank,
        bytes: &[u8],
        router: &mut Router,
        directory: &Directory,
    ) {
        let message = wire::Message::decode(bytes, BODY_AT).map(|(message, _)| message);
        self.run(class, source, message, router, directory);
    }

    /// For a request, there is room to reply.
    #[inline(always)]
    pub fn run(
        &mut self,
        class: Class,
        source: Rank,
        message: Option<wire::Message>,
        router: &mut Router,
        directory: &Directory,
    ) {
        self.handled[class as usize] += 1;
        if message
            .and_then(|message| self.call(class, source, message, router, directory))
            .is_none()
        {
            self.malformed += 1;
        }
    }

    #[inline(always)]
    fn call(
        &self,
        class: Class,
        source: Rank,
        message: wire::Message,
        router: &mut Router,
        directory: &Directory,
    ) -> Option<()> {
        let (index, args) = (usize::from(message.handler), message.args);
        let long;
        let (payload, landed): (&[u8], _) = match message.payload {
            Payload::None => (&[], None),
            Payload::Medium(bytes) => (bytes, None),
            Payload::Long(to, bytes) => {
                long = land(to, bytes.len() as u64, bytes, directory)?;
                (&[], Some(&long))
            }
            Payload::Landed(at, len) => {
                long = land(at, len, &[], directory)?;
                (&[], Some(&long))
            }
        };
        let message = Message { source, args, payload, landed };
        match class {
            Class::Request => self.requests.get(index)?(Request { message, router, directory }),
            Class::Reply => self.replies.get(index)?(message),
        }
        Some(())
    }
}

/// Checks a Long's place in this rank's memory, and stores the bytes that came with it.
#[inline(never)]
fn land(
    at: Address,
    len: u64,
    carried: &[u8],
    directory: &Directory,
) -> Option<(GlobalPtr<u8>, Mapped)> {
    let pointer = GlobalPtr::new(directory.rank, at.segment, at.offset as i64);
    let range = directory.find(pointer.place, len.try_into().ok()?).ok()??;
    range.store(carried);
    Some((pointer, range))
}
