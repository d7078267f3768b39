//! The state behind a job, and one turn of its progress.

mod dispatch;
#[allow(unsafe_code)]
mod offloaded;
#[allow(unsafe_code)]
mod remote;
mod router;
mod siding;
mod tags;

use hydrant_boot::Bootstrap;
use hydrant_core::Counters;
use hydrant_core::message::Class;
use hydrant_core::shared::Mailbox;
use hydrant_offload::Idle;

pub(crate) use self::dispatch::Handlers;
use self::offloaded::Incoming;
pub(crate) use self::remote::Remote;
pub(crate) use self::router::Router;
pub(crate) use self::tags::Tag;
use crate::attach::Ledger;
use crate::directory::Directory;

/// The most messages taken from one ring in a poll, so that a flood cannot keep it from ending.
const BURST: usize = 1024;
/// A few hundred nanoseconds, in which a stream's writer gets well ahead.
const MOST_PAUSES: usize = 16;

/// How a wait learns that it may be over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wake {
    /// The bell or the link says so.
    Rung,
    /// The launcher's socket does.
    Launcher,
    /// Nothing does, so it has to look.
    Looking,
}

/// What receives is kept apart from `router`, so that a handler can reply while its message is read.
pub(crate) struct Runtime {
    pub router: Router,
    pub handlers: Handlers,
    pub mailboxes: [Mailbox<'static>; 2],
    /// From the engine, if there is one.
    pub incoming: Option<Incoming>,
    /// A request was left in a mailbox for lack of room to reply.
    pub backed_up: bool,
    /// How many requests the last poll took from mailboxes.
    pub streamed: usize,
    pub idle: Idle,
    pub boot: Bootstrap,
    pub ledger: Ledger,
}

impl Runtime {
    /// Returns whether anything happened.
    #[inline(always)]
    pub fn poll(&mut self, directory: &Directory) -> bool {
        self.router.neighbourhood.tick();
        (self.backed_up, self.streamed) = (false, 0);
        let local = self.mailboxes.iter().any(|mailbox| !mailbox.is_empty())
            && self.poll_mailboxes(directory);
        local | (self.router.remote.is_present() && self.poll_remote(directory))
    }

    #[inline(never)]
    fn poll_mailboxes(&mut self, directory: &Directory) -> bool {
        let Self { router, handlers, mailboxes: [requests, replies], backed_up, .. } = self;
        let replies = replies.drain(BURST, |source, bytes| {
            handlers.run_encoded(Class::Reply, source, bytes, router, directory);
            true
        });
        let requests = requests.drain(BURST, |source, bytes| {
            if router.neighbourhood.get(source).is_some_and(|it| !it.reserve_reply()) {
                *backed_up = true;
                return false;
            }
            handlers.run_encoded(Class::Request, source, bytes, router, directory);
            if let Some(neighbour) = router.neighbourhood.get(source) {
                neighbour.settle();
            }
            true
        });
        self.streamed = requests;
        replies + requests > 0
    }

    #[inline(never)]
    fn poll_remote(&mut self, directory: &Directory) -> bool {
        let Self { router, handlers, incoming, .. } = self;
        let mut moved = router.remote.begin_poll();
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
    }

    /// Call between the polls of a wait.
    #[inline(always)]
    pub fn pause(&mut self, moved: bool, wake: Wake) {
        if moved {
            self.idle.reset();
            // A reader at a writer's heels takes each cache line from it several times over.
            if (2..BURST).contains(&self.streamed) {
                (0..self.streamed.min(MOST_PAUSES)).for_each(|_| std::hint::spin_loop());
            }
        } else if self.idle.pause() {
            self.sleep(wake);
        }
        if moved || !self.idle.is_spinning() {
            self.router.remote.note_delay();
        }
    }

    #[cold]
    fn sleep(&mut self, wake: Wake) {
        let mut watch = self.router.remote.watch();
        watch.fds[1] = self.boot.fd().filter(|_| wake == Wake::Launcher);
        watch.unannounced = wake == Wake::Looking || self.backed_up;
        self.idle.sleep(watch);
    }

    /// By class, messages sent less messages handled. Over all ranks it wraps to zero when none is left.
    pub fn unhandled(&self) -> [u64; 2] {
        [0, 1].map(|class| self.router.sent[class].wrapping_sub(self.handlers.handled[class]))
    }

    pub fn counters(&self) -> Counters {
        let mut counters = self.router.remote.counters();
        counters.malformed += self.handlers.malformed;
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
