//! Waking a process whose work arrives through shared memory, which cannot wake anybody.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use hydrant_core::card::Console;
use hydrant_core::shared::{Kick, Listener, Sleeper, Waker, Word};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::thread::{MembarrierCommand, membarrier};
use serde::{Deserialize, Serialize};

use crate::error::{SystemError, failed};
use crate::mapping::memory_file;
use crate::{Handle, Mapping};

/// How often a sleeper looks for itself if it could not fence the others.
const UNFENCED_NAP: Duration = Duration::from_millis(1);

/// A bell of one's own: shared words that say who sleeps, and a pipe to sleep on.
pub struct Bell {
    sleepers: [Sleeper<'static>; 2],
    file: OwnedFd,
    pipe: OwnedFd,
    writer: Kicker,
    /// `membarrier` works here, so the rare sleeper can pay for the fences of the busy senders.
    fences_others: bool,
    fenced: bool,
}

/// What other processes reach a bell by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BellHandle {
    file: Handle,
    pipe: Handle,
    fences_others: bool,
}

/// Ends a sleep on a bell, or the next one.
#[derive(Clone)]
pub struct Kicker(pub(crate) Arc<OwnedFd>);

/// Rings a bell for one listener.
pub struct BellPull {
    waker: Waker<'static>,
    words: &'static [Word],
    fenced: bool,
    pipe: Kicker,
}

fn map_words(file: &OwnedFd) -> Result<&'static [Word], SystemError> {
    Ok(Mapping::new(file, 0, size_of::<[Word; 2]>() as u64)?.keep().words())
}

impl Bell {
    /// Makes a bell. That is quickest before the process has a second thread.
    pub fn new() -> Result<Self, SystemError> {
        let file = memory_file("hydrant-bell", size_of::<[Word; 2]>() as u64)?;
        let (pipe, writer) =
            pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map_err(failed("make a pipe"))?;
        let fences_others = membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok();
        let words = map_words(&file)?;
        let sleepers = [&words[0], &words[1]].map(Sleeper::new);
        Ok(Self {
            sleepers,
            file,
            pipe,
            writer: Kicker(writer.into()),
            fences_others,
            fenced: true,
        })
    }

    /// What other processes reach it by.
    pub fn handle(&self) -> BellHandle {
        let (file, pipe) = (Handle::of(&self.file), Handle::of(&self.pipe));
        BellHandle { file, pipe, fences_others: self.fences_others }
    }

    /// For this process's other threads.
    pub fn kicker(&self) -> Kicker {
        self.writer.clone()
    }

    /// Its pipe, for another process to listen in its place.
    pub(crate) fn pipe(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }

    /// Gives this process a way to ring `other` for its core. Its owner is waiting for this.
    pub fn reach(&self, other: BellHandle) -> Result<BellPull, SystemError> {
        let (words, fenced) =
            (map_words(&other.file.open()?)?, self.fences_others && other.fences_others);
        // It is open for reading too, so that ringing a process which has exited raises no SIGPIPE.
        let pipe = Kicker(other.pipe.open()?.into());
        Ok(BellPull {
            waker: Waker::new(&words[Listener::Core as usize], fenced),
            words,
            fenced,
            pipe,
        })
    }

    /// Asks to be rung for the core and, if that is the `listener`, for the host too.
    ///
    /// The caller then polls once more, sleeps if that finds nothing, and retracts.
    pub fn announce(&mut self, listener: Listener) {
        self.sleepers[..=listener as usize].iter_mut().for_each(Sleeper::announce);
        self.fenced = !self.fences_others || membarrier(MembarrierCommand::GlobalExpedited).is_ok();
    }

    /// Ends an announcement.
    pub fn retract(&mut self) {
        self.sleepers.iter_mut().for_each(Sleeper::retract);
    }

    /// Sleeps until it is rung, one of `others` is readable, or `timeout` has passed.
    pub fn sleep(&self, others: [Option<BorrowedFd>; 2], timeout: Option<Duration>) {
        self.sleep_until(others.map(|fd| (fd, PollFlags::IN)), timeout);
    }

    /// The same for any events, on up to four descriptors.
    pub(crate) fn sleep_until<'a>(
        &'a self,
        others: impl IntoIterator<Item = (Option<BorrowedFd<'a>>, PollFlags)>,
        timeout: Option<Duration>,
    ) {
        let timeout = timeout.into_iter().chain((!self.fenced).then_some(UNFENCED_NAP)).min();
        let bell = self.pipe.as_fd();
        let all = [(Some(bell), PollFlags::IN)].into_iter().chain(others);
        let mut fds: heapless::Vec<PollFd, 5> =
            all.filter_map(|(fd, events)| Some(PollFd::from_borrowed_fd(fd?, events))).collect();
        // A signal ends the sleep early, which is harmless.
        let _ = poll(&mut fds, timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref());
        if !fds[0].revents().is_empty() {
            let _ = rustix::io::read(bell, &mut [0; 1024]);
        }
    }
}

impl BellHandle {
    pub(crate) fn process(&self) -> u32 {
        self.pipe.process()
    }
}

impl Kick for Kicker {
    /// Costs a system call.
    #[cold]
    fn kick(&self) {
        // The only failure is a full pipe, which wakes its reader as well.
        let _ = rustix::io::write(&*self.0, &[0]);
    }
}

impl BellPull {
    /// Another pull on the same bell.
    pub fn for_listener(&self, listener: Listener) -> Self {
        Self {
            waker: Waker::new(&self.words[listener as usize], self.fenced),
            pipe: self.pipe.clone(),
            ..*self
        }
    }

    /// A pull on the same pipe, for a card, which says on its console when it sleeps.
    pub fn for_card(self, console: &Console<'static>) -> Self {
        Self { waker: Waker::new(console.card_bell, false), ..self }
    }

    /// Rings even if the listener has not said that it sleeps.
    pub fn insist(&self) {
        self.pipe.kick();
    }

    /// Call after making work visible. It costs one load unless the listener sleeps.
    #[inline(always)]
    pub fn ring(&mut self) {
        if self.waker.must_ring() {
            self.pipe.kick();
        }
    }
}
