//! The state behind a job, and one turn of its progress.

mod barrier;
#[allow(unsafe_code)]
mod collectives;
mod dispatch;
#[allow(unsafe_code)]
mod lending;
#[allow(unsafe_code)]
mod losses;
#[allow(unsafe_code)]
mod offloaded;
mod pins;
#[allow(unsafe_code)]
mod posting;
#[allow(unsafe_code)]
mod remote;
mod router;
#[allow(unsafe_code)]
mod staging;
mod tags;
#[allow(unsafe_code)]
mod teams;
#[allow(unsafe_code)]
mod workspace;

use hydrant_core::Counters;
use hydrant_core::collective::Choice;
use hydrant_core::message::{Class, Message};
use hydrant_core::shared::{Board, Mailbox, Parcel, Shuttle};
use hydrant_offload::panel::Count;
use hydrant_offload::{Subscriber, thread_id};

use self::barrier::Barrier;
pub(crate) use self::dispatch::Handlers;
pub(crate) use self::lending::is_memory_exposed;
pub(crate) use self::offloaded::Incoming;
pub(crate) use self::posting::Posted;
pub(crate) use self::remote::{Home, Remote};
pub(crate) use self::router::Router;
pub(crate) use self::tags::{Goal, Tag};
use crate::directory::Directory;
use crate::{MAX_OPEN, Notice};

/// The most messages taken from one ring in a poll, so that a flood cannot keep it from ending.
pub(crate) const BURST: usize = 1024;
/// After this many polls in a row by one thread, it counts as alone.
const POLLS_ALONE: u32 = 256;

/// What receives is kept apart from `router`, so that a handler can reply while its message is read.
pub(crate) struct Runtime {
    pub router: Router,
    pub handlers: Handlers,
    /// Counts the polls that found something.
    pub moves: u32,
    mailboxes: [Mailbox<'static>; 2],
    /// From the engine, if there is one.
    incoming: Option<Incoming>,
    board: Board<'static>,
    /// Notifications to set here, each when its tag's gets have finished.
    awaited: Vec<(Tag, Notice)>,
    barrier: Barrier,
    losses: Subscriber,
    /// The thread that polled last, and for how many more polls it is not yet alone.
    poller: (usize, u32),
}

/// What a poll found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn {
    pub moved: bool,
    /// How many requests it took from mailboxes.
    pub streamed: usize,
    /// It left a request in a mailbox for lack of room to reply.
    pub backed_up: bool,
    /// Other threads have been polling too.
    pub among_threads: bool,
}

impl Runtime {
    /// `barrier` is the algorithm of the job's barrier, unless all ranks share memory.
    pub fn new(
        router: Router,
        mailboxes: [Mailbox<'static>; 2],
        incoming: Option<Incoming>,
        board: Board<'static>,
        barrier: Option<Choice>,
    ) -> Self {
        Self {
            losses: Subscriber::new(router.remote.tags.obituary.clone()),
            handlers: Handlers::new(router.panel, router.remote.tracer),
            router,
            moves: 0,
            mailboxes,
            incoming,
            board,
            awaited: Vec::with_capacity(MAX_OPEN),
            barrier: Barrier::new(barrier),
            poller: (thread_id(), 0),
        }
    }

    /// A poll by the program. It is `delayed` unless it comes straight after an empty one.
    #[inline(always)]
    pub fn poll(&mut self, directory: &Directory, delayed: bool) -> Turn {
        self.router.neighbourhood.tick(self.router.panel.polls.add(1));
        let has_losses = self.take_losses();
        let mut turn = Turn::default();
        if self.router.neighbourhood.has_parcels() {
            self.poll_shuttles(directory, &mut turn);
        }
        if !self.mailboxes.iter().all(Mailbox::is_empty) {
            self.poll_mailboxes(directory, &mut turn);
        }
        if !self.router.remote.is_idle() {
            turn.moved |= self.poll_remote(directory, delayed);
        }
        turn.moved |= has_losses;
        self.moves = self.moves.wrapping_add(turn.moved.into());
        self.router.remote.watch.after_poll(turn.moved);
        if self.poller != (thread_id(), 0) {
            let left = if self.poller.0 == thread_id() { self.poller.1 - 1 } else { POLLS_ALONE };
            (self.poller, turn.among_threads) = ((thread_id(), left), true);
        }
        turn
    }

    /// A poll by the progress thread, which runs no handlers. Returns whether anything happened.
    pub fn poll_core(&mut self) -> bool {
        let moved = self.take_losses() | self.router.remote.begin_poll(true);
        let moved = self.router.remote.end_poll(moved) | self.set_awaited();
        if moved {
            // A thread of the program may have fallen asleep since the progress thread last looked.
            self.router.remote.watch.kick_program();
        }
        moved
    }

    #[inline(never)]
    fn poll_shuttles(&mut self, directory: &Directory, turn: &mut Turn) {
        let (Self { router, handlers, .. }, mut index) = (self, 0);
        let mut parcel = Parcel::default();
        while let Some(source) = router.neighbourhood.partner(index) {
            let Router { neighbourhood, remote, .. } = router;
            let taken = neighbourhood.take_parcel(index, &mut parcel, |sender| {
                let has_room = remote.reserve_reply(source, sender);
                turn.backed_up |= !has_room;
                has_room
            });
            if let Some(class) = taken {
                let message = Message::decode(&parcel.body, Shuttle::BODY_AT).map(|it| it.0);
                handlers.run(class, source, message, router, directory);
                if class == Class::Request {
                    router.end_reply(source);
                }
                turn.moved = true;
            }
            index += 1;
        }
    }

    #[inline(never)]
    fn poll_mailboxes(&mut self, directory: &Directory, turn: &mut Turn) {
        let (Self { router, handlers, mailboxes: [requests, replies], .. }, mut last) = (self, 0);
        let replies = replies.drain(BURST, |source, bytes| {
            handlers.run_encoded(Class::Reply, source, bytes, router, directory);
            last = source;
            true
        });
        let requests = requests.drain(BURST, |source, bytes| {
            if !router.remote.reserve_reply(source, router.neighbourhood.get(source)) {
                turn.backed_up = true;
                return false;
            }
            handlers.run_encoded(Class::Request, source, bytes, router, directory);
            router.end_reply(source);
            last = source;
            true
        });
        match replies + requests {
            0 => return,
            1 if !turn.moved => router.neighbourhood.hear_lone(last),
            _ => router.neighbourhood.end_turn(),
        }
        (turn.moved, turn.streamed) = (true, requests);
    }

    #[inline(never)]
    fn poll_remote(&mut self, directory: &Directory, delayed: bool) -> bool {
        let Self { router, handlers, incoming, .. } = self;
        let mut moved = router.remote.begin_poll(delayed);
        if let Some(Incoming { requests, replies }) = incoming {
            let mut taken = replies.drain(BURST, |source, bytes| {
                handlers.run_encoded(Class::Reply, source, bytes, router, directory);
                true
            });
            taken += requests.drain(BURST, |source, bytes| {
                let room = router.remote.can_reply(source);
                if room {
                    handlers.run_encoded(Class::Request, source, bytes, router, directory);
                }
                room
            });
            moved |= taken > 0;
        } else {
            moved |= poll_packets(Class::Reply, handlers, router, directory);
            moved |= poll_packets(Class::Request, handlers, router, directory);
        }
        router.remote.end_poll(moved)
            | router.remote.serve_reports()
            | (!self.awaited.is_empty() && self.set_awaited())
    }

    /// Sets `notice` on this rank once the gets under `tag` are here. The tag is not done till then.
    pub fn notify_when_done(&mut self, tag: Tag, notice: Notice) {
        self.router.remote.tags.account(tag).owed += 1;
        self.awaited.push((tag, notice));
        if self.set_awaited() {
            self.router.remote.watch.kick_program();
        }
    }

    #[inline(never)]
    fn set_awaited(&mut self) -> bool {
        let (before, tags, board) = (self.awaited.len(), &mut self.router.remote.tags, self.board);
        self.awaited.retain(|&(tag, Notice { slot, value })| {
            let done = tags.is_done_but(tag, 1);
            let account = tags.account(tag);
            if done && account.fault.is_none() && !account.discarded {
                board.notify(slot, value);
            }
            account.owed -= u32::from(done);
            !done
        });
        self.awaited.len() != before
    }

    /// By class, messages sent less messages handled. Over all ranks it wraps to zero when none is left.
    pub fn unhandled(&self) -> [u64; 2] {
        let [requests, replies] = self.router.panel.sent.each_ref().map(Count::get);
        let sent = [requests + u64::from(self.router.remote.tags.passed()), replies];
        [0, 1].map(|class| sent[class].wrapping_sub(self.handlers.handled[class]))
    }

    pub fn counters(&self) -> Counters {
        let mut counters = self.router.remote.counters();
        counters.malformed += self.handlers.malformed;
        counters.refused += self.handlers.longs_dropped;
        counters
    }
}

/// Handles what an inline core has received.
#[inline(always)]
fn poll_packets(
    class: Class,
    handlers: &mut Handlers,
    router: &mut Router,
    directory: &Directory,
) -> bool {
    let before = handlers.handled[class as usize];
    for _ in 0..router.remote.core().map_or(0, |core| core.waiting(class)) {
        let Some(mut packet) = router.remote.core().and_then(|core| core.take(class)) else {
            break;
        };
        let source = packet.source();
        packet.drain(|message| {
            let room = class == Class::Reply || router.remote.can_reply(source);
            if room {
                handlers.run(class, source, Some(message), router, directory);
            }
            room
        });
        if let Some(core) = router.remote.core() {
            core.put_back(packet);
        }
    }
    handlers.handled[class as usize] != before
}
