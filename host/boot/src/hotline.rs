//! A member's second line to the launcher, for what can come at any time.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::event::PollFlags;
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Signal, getpid, kill_process};

use crate::channel::{Broken, Channel, Frame, wait};
use crate::message::{Call, MAX_CALL, News, Notice};
use crate::sys;

/// One thread listens to it, and any may call.
pub struct Hotline {
    channel: Mutex<Channel>,
    socket: OwnedFd,
    pub(crate) tether: Option<Arc<Tether>>,
}

/// A member that is reached over TCP ends itself when it loses the hub, since the others will
/// have been told that it is dead, and there may be nobody to kill it.
pub(crate) struct Tether {
    /// Its name and the hub's host, for its last words.
    pub member: String,
    pub hub: String,
    /// The hub hangs up on an engine to dismiss it, and on a rank that has said goodbye.
    pub expects_hang_up: AtomicBool,
}

impl Hotline {
    pub(crate) fn new(socket: OwnedFd) -> std::io::Result<Self> {
        let channel = Channel::new(socket.try_clone()?, MAX_CALL).into();
        Ok(Self { channel, socket, tether: None })
    }

    fn channel(&self) -> MutexGuard<'_, Channel> {
        self.channel.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps until there is news. There is none once either end has hung up.
    ///
    /// If the job is over for this process and no keeper may be there to end it, this does.
    pub fn listen(&self) -> Option<News> {
        loop {
            let received = self.channel().receive();
            match received {
                Ok(Some(Notice::News(news))) => return Some(news),
                Ok(Some(Notice::Die)) => kill_process(getpid(), Signal::KILL).ok()?,
                Ok(Some(Notice::Exit(status))) => {
                    crate::close_store();
                    sys::exit_now(status)
                }
                Ok(None) => wait(self.socket.as_fd(), PollFlags::IN).ok()?,
                Err(broken) => {
                    let Tether { member, hub, expects_hang_up } = self.tether.as_deref()?;
                    let what = match broken {
                        Broken::Silent => "has stopped answering",
                        _ if expects_hang_up.load(SeqCst) => return None,
                        _ => "has ended the job, or has died",
                    };
                    let line =
                        format!("hydrant: {member} ends, since the launcher on {hub} {what}\n");
                    // Another thread may hold the lock of `std`'s stream for good.
                    let _ = rustix::io::write(std::io::stderr(), line.as_bytes());
                    sys::exit_now(1)
                }
            }
        }
    }

    /// If the launcher cannot be told, it has ended the job.
    pub fn call(&self, call: &Call) {
        let _ = self.channel().send_whole(Frame::new(call));
    }

    /// Ends the listener's sleep.
    pub fn hang_up(&self) {
        self.tether.iter().for_each(|tether| tether.expects_hang_up.store(true, SeqCst));
        let _ = shutdown(&self.socket, Shutdown::Both);
    }
}
