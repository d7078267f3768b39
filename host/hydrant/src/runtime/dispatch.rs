//! Running the handler that a message names.

use hydrant_core::message::{self as wire, Class, Payload};
use hydrant_core::shared::BODY_AT;
use hydrant_core::{Address, Rank};
use hydrant_offload::panel::{HANDLERS, Panel};
use hydrant_offload::{Extent, is_mapped};

use super::Router;
use crate::cell::Mapped;
use crate::directory::Directory;
use crate::pointer::Place;
use crate::witness::Tracer;
use crate::{GlobalPtr, Message, Request};

type OnRequest = Box<dyn FnMut(Request) + Send>;
type OnReply = Box<dyn FnMut(Message) + Send>;

const _: () = assert!(crate::MAX_HANDLERS == HANDLERS);

pub(crate) struct Handlers {
    requests: Vec<OnRequest>,
    replies: Vec<OnReply>,
    panel: &'static Panel,
    tracer: Option<&'static Tracer>,
    /// By class.
    pub handled: [u64; 2],
    /// Messages that make no sense or name no handler here, which this library never sends.
    pub malformed: u64,
    pub longs_dropped: u64,
}

impl Handlers {
    pub fn new(panel: &'static Panel, tracer: Option<&'static Tracer>) -> Self {
        let (requests, replies) = Default::default();
        Self { requests, replies, panel, tracer, handled: [0; 2], malformed: 0, longs_dropped: 0 }
    }

    pub fn add_request(&mut self, mut handler: impl FnMut(Request) + Send + 'static) {
        self.requests.push(match self.traced("request", self.requests.len()) {
            None => Box::new(handler),
            Some((tracer, name)) => Box::new(move |request| {
                let _span = tracer.handler(name, &request);
                handler(request);
            }),
        });
    }

    pub fn add_reply(&mut self, mut handler: impl FnMut(Message) + Send + 'static) {
        self.replies.push(match self.traced("reply", self.replies.len()) {
            None => Box::new(handler),
            Some((tracer, name)) => Box::new(move |reply| {
                let _span = tracer.handler(name, &reply);
                handler(reply);
            }),
        });
    }

    /// The tracer, if there is one, and a handler's name in its timeline.
    fn traced(&self, class: &str, index: usize) -> Option<(&'static Tracer, &'static str)> {
        self.tracer.map(|tracer| (tracer, &*format!("{class} handler {index}").leak()))
    }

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
        &mut self,
        class: Class,
        source: Rank,
        message: wire::Message,
        router: &mut Router,
        directory: &Directory,
    ) -> Option<()> {
        let (handler, args) = (message.handler, message.args);
        let long;
        let (payload, landed) = match message.payload {
            Payload::None => (None, None),
            Payload::Medium(bytes) => (Some(bytes), None),
            payload => {
                let Some(range) = land(payload, router, directory.rank) else {
                    self.longs_dropped += 1;
                    return Some(());
                };
                long = range;
                (None, Some(&long))
            }
        };
        let message = Message { source, handler, args, payload, landed };
        self.panel.handled[class as usize][usize::from(handler)].add(1);
        match class {
            Class::Request => {
                self.requests.get_mut(usize::from(handler))?(Request { message, router, directory })
            }
            Class::Reply => self.replies.get_mut(usize::from(handler))?(message),
        }
        Some(())
    }
}

/// Checks a Long's place in this rank's memory, and stores the bytes that came with it.
#[inline(never)]
fn land(payload: Payload, router: &Router, rank: Rank) -> Option<(GlobalPtr<u8>, Mapped)> {
    let (at, len, carried): (Address, u64, &[u8]) = match payload {
        Payload::Long(to, bytes) => (to, bytes.len() as u64, bytes),
        Payload::Landed(at, len) => (at, len, &[]),
        _ => return None,
    };
    let extent = router.remote.own_segment(at)?;
    at.within(len, extent.len).ok()?;
    let range = Mapped { start: extent.at(at.offset), len: len as usize };
    if at.is_paged() && !is_mapped(Extent::new(range.start, carried.len())) {
        return None;
    }
    range.store(carried);
    let start = Place::start(rank, at.segment as u8, at.generation, extent.len);
    Some((GlobalPtr::new(Place { offset: at.offset as i64, ..start }), range))
}
