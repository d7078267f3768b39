//! A member's last words to the launcher.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::channel::Frame;
use crate::hotline::Tether;
use crate::message::Request;

/// A way to end the job that needs no lock and no allocation, and so works from anywhere.
pub struct Farewell {
    words: Option<(OwnedFd, Frame)>,
    tether: Option<Arc<Tether>>,
    patience: Duration,
}

impl Farewell {
    /// `socket` is a copy of the line to the launcher, if there is one.
    pub(crate) fn new(
        socket: Option<OwnedFd>,
        tether: Option<Arc<Tether>>,
        patience: Duration,
    ) -> Self {
        Self { words: socket.map(|socket| (socket, Frame::new(&Request::End))), tether, patience }
    }

    /// Has the launcher end the job when this process exits, with this process's status.
    pub fn end_job(&self) {
        if let Some((socket, frame)) = &self.words {
            say_last(socket.as_fd(), frame, self.tether.as_deref(), self.patience);
        }
    }
}

/// Over TCP the news of an exit could overtake the words, so it waits until the hub hangs up.
pub(crate) fn say_last(
    socket: BorrowedFd,
    words: &Frame,
    tether: Option<&Tether>,
    patience: Duration,
) {
    tether.into_iter().for_each(|tether| tether.expects_hang_up.store(true, SeqCst));
    // If the launcher cannot be told, it reports the exit as a failure.
    let _ = rustix::net::send(socket, words.bytes(), rustix::net::SendFlags::NOSIGNAL);
    if let (Some(_), Ok(limit)) = (tether, Timespec::try_from(patience)) {
        let _ = retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], Some(&limit)));
    }
}
