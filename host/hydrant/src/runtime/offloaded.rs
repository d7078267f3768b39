//! The host's end of an endpoint.

use hydrant_core::collective::{Order, Report};
use hydrant_core::message::{Class, Message, max_encoded};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{BODY_AT, Consumer, HostEnd, Jams, Producer, Published, Siding};
use hydrant_core::{Chore, Counters, Fault, Rank};
use hydrant_offload::{BellPull, Layout};
use zerocopy::{FromBytes, IntoBytes};

use super::posting::{Posted, holds_source};
use super::staging::Staging;
use super::tags::{Tag, Tags};

const ORDER_BYTES: usize = Order::WORDS * size_of::<u64>();
/// How many peers' requests can be set aside.
const JAMMED_PEERS: usize = 4;

/// The messages that an engine has passed on.
pub(crate) struct Incoming {
    pub requests: Siding<'static, Box<[u128]>>,
    pub replies: Consumer<'static>,
}

/// What a core has for its host, besides messages.
pub(super) enum News {
    Report(Report),
    Chore(Chore),
}

pub(super) struct Offloaded {
    outgoing: [Producer<'static>; 2],
    commands: Producer<'static>,
    orders: Producer<'static>,
    reports: Consumer<'static>,
    jams: Jams<'static>,
    bell: BellPull,
    published: Published<'static>,
    staging: Staging,
    largest_reply: usize,
    /// How far the rings to the engine went when it was last asked to drain.
    drained_to: Option<[u32; 4]>,
    /// The same for a flush, of requests and commands.
    flushed_to: Option<[u32; 2]>,
}

impl Offloaded {
    pub fn new(end: HostEnd<'static>, layout: Layout, bell: BellPull) -> (Self, Incoming) {
        let HostEnd {
            outgoing,
            commands,
            orders,
            incoming,
            reports,
            tallies,
            published,
            jams,
            staging,
        } = end;
        let ([requests, replies], staging) = (incoming, Staging::new(staging, tallies));
        let room = vec![0; JAMMED_PEERS * layout.endpoint().capacity / size_of::<u128>()];
        let requests = Siding::new(requests, jams, room.into());
        let largest_reply = max_encoded(layout.payload);
        (
            Self {
                outgoing,
                commands,
                orders,
                reports,
                jams,
                bell,
                published,
                staging,
                largest_reply,
                drained_to: None,
                flushed_to: None,
            },
            Incoming { requests, replies },
        )
    }

    #[inline(always)]
    pub fn ring(&mut self) {
        self.bell.ring();
    }

    #[inline(always)]
    pub fn is_jammed(&self, to: Rank) -> bool {
        self.jams.is_jammed(Class::Request, to)
    }

    #[inline(always)]
    pub fn send(&mut self, class: Class, to: Rank, message: &Message) -> bool {
        let len = message.encoded_len(BODY_AT);
        let sent = self.outgoing[class as usize].push(
            to,
            len,
            #[inline(always)]
            |out| message.encode(out, BODY_AT),
        );
        self.ring();
        sent
    }

    pub fn prepare(&mut self, class: Class, message: &Message) -> Option<&mut [u8]> {
        let room = self.outgoing[class as usize].prepare(message.encoded_len(BODY_AT))?;
        Some(message.payload_room(room, BODY_AT))
    }

    #[inline(always)]
    pub fn can_reply(&mut self) -> bool {
        self.outgoing[Class::Reply as usize].has_room(self.largest_reply)
    }

    /// # Safety
    ///
    /// As for `Remote::post`.
    #[inline]
    pub unsafe fn post(
        &mut self,
        peer: Rank,
        command: &mut Command,
        tag: Tag,
        tags: &mut Tags,
    ) -> Posted {
        let len = command.encoded_len();
        match command {
            Command::Post(operation) if Staging::is_needed(operation) => {
                let mut posted = Posted::Nothing;
                while posted != Posted::All && self.commands.has_room(len) {
                    // SAFETY: the caller's promise.
                    let Some((part, tally, is_last)) =
                        (unsafe { self.staging.stage(operation, tag, tags) })
                    else {
                        break;
                    };
                    self.push(peer, &Command::Post(part), tally);
                    posted = if is_last { Posted::All } else { Posted::Part };
                }
                posted
            }
            _ if self.push(peer, command, tag.tally(holds_source(command))) => {
                tags.count_posted(tag, holds_source(command));
                Posted::All
            }
            _ => Posted::Nothing,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, peer: Rank, command: &Command, tally: u32) -> bool {
        let pushed = self.commands.push(
            peer,
            command.encoded_len(),
            #[inline(always)]
            |out| command.encode(tally, out),
        );
        self.ring();
        pushed
    }

    fn tails(&self) -> [u32; 4] {
        let [requests, replies] = &self.outgoing;
        [requests, replies, &self.commands, &self.orders].map(Producer::tail)
    }

    /// Whether the engine has delivered all that it was given. It asks, and later has the answer.
    pub fn is_drained(&mut self, tags: &mut Tags) -> bool {
        if !tags.is_done(Tag::DRAIN) {
            return false;
        } else if self.drained_to == Some(self.tails()) {
            return true;
        }
        if self.ask(&Command::Drain, tags) {
            self.drained_to = Some(self.tails());
        }
        false
    }

    fn ask(&mut self, command: &Command, tags: &mut Tags) -> bool {
        let is_asked = self.push(0, command, Tag::DRAIN.tally(false));
        if is_asked {
            tags.count_posted(Tag::DRAIN, false);
        }
        is_asked
    }

    /// Returns false if there was no room to ask. A repeat with nothing new goes on with the last.
    pub fn begin_flush(&mut self, tags: &mut Tags) -> bool {
        let [requests, replies, commands, _] = self.tails();
        let is_asked = self.flushed_to == Some([requests, commands])
            || self.ask(&Command::Flush([requests, replies]), tags);
        self.flushed_to = is_asked.then_some([requests, self.commands.tail()]);
        is_asked
    }

    /// The engine is flushed, so the wait is brief.
    pub fn close(&mut self, tags: &mut Tags) {
        while !self.ask(&Command::Close, tags) {
            std::thread::yield_now();
        }
        while !tags.is_done(Tag::DRAIN) {
            std::thread::yield_now();
        }
    }

    pub fn forget_drain(&mut self) {
        self.drained_to = None;
    }

    /// An engine takes orders whatever else it is waiting for, so this is brief.
    pub fn wait_for_orders(&self) {
        while !self.orders.is_empty() {
            std::thread::yield_now();
        }
    }

    #[inline]
    pub fn has_room_for_order(&mut self) -> bool {
        self.orders.has_room(ORDER_BYTES)
    }

    /// An engine takes orders whatever else it is waiting for, so a full ring is soon drained.
    #[inline]
    fn push_order(&mut self, label: u32, bytes: &[u8]) {
        while !self.orders.push(label, bytes.len(), |out| out.copy_from_slice(bytes)) {
            std::thread::yield_now();
        }
        self.ring();
    }

    #[inline]
    pub fn order(&mut self, order: &Order) {
        self.push_order(0, order.to_words().as_bytes());
    }

    pub fn answer_chore(&mut self, buckets: u16, outcome: Result<(), Fault>) {
        self.push_order(Chore::LABEL, Chore::answer(buckets, outcome).as_bytes());
    }

    /// Only chores can fill the ring, and the answer to one wakes an engine that waits for room.
    #[inline]
    pub fn take_news(&mut self) -> Option<News> {
        let mut news = None;
        self.reports.drain(1, |label, bytes| {
            news = match label {
                Chore::LABEL => {
                    FromBytes::read_from_bytes(bytes).ok().map(Chore::from_words).map(News::Chore)
                }
                _ => FromBytes::read_from_bytes(bytes)
                    .ok()
                    .and_then(Report::from_words)
                    .map(News::Report),
            };
            true
        });
        news
    }

    /// Finishes the staged parts that the engine has, and says whether there were any.
    #[inline]
    pub fn reap(&mut self, tags: &mut Tags) -> bool {
        self.staging.reap(tags)
    }

    pub fn release(&mut self, tag: Tag) {
        self.staging.discard(tag);
    }

    pub fn counters(&self) -> Counters {
        self.published.load()
    }
}
