//! Messages over a stream socket. Only the calls that say so wait.
//!
//! A frame is a version and a length, both 32-bit little-endian, and then that many bytes of
//! postcard. The header never changes, so that any two releases can tell that they differ.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::message::VERSION;

const HEADER: usize = 8;

/// An encoded message, shared by all who are sent it.
#[derive(Clone)]
pub(crate) struct Frame(Arc<[u8]>);

impl Frame {
    pub fn new(message: &impl Serialize) -> Self {
        let body = postcard::to_stdvec(message).expect("every message can be encoded");
        let length = body.len() as u32;
        let parts = [&VERSION.to_le_bytes(), &length.to_le_bytes(), &body[..]];
        Self(parts.concat().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Why nothing more can be received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Broken {
    Closed,
    /// The other host has stopped answering.
    Silent,
    Version(u32),
    Malformed,
}

pub(crate) struct Channel {
    socket: OwnedFd,
    /// The longest body that the other side may send.
    limit: usize,
    incoming: Vec<u8>,
    received: usize,
    outgoing: VecDeque<Frame>,
    sent: usize,
}

impl Channel {
    pub fn new(socket: OwnedFd, limit: usize) -> Self {
        Self {
            socket,
            limit,
            incoming: vec![0; HEADER],
            received: 0,
            outgoing: VecDeque::new(),
            sent: 0,
        }
    }

    /// Sends as much of `frame` as fits, and keeps the rest for [`Self::flush`].
    pub fn send(&mut self, frame: Frame) {
        self.outgoing.push_back(frame);
        self.flush();
    }

    /// Waits until the kernel has taken all of `frame`.
    pub fn send_whole(&mut self, frame: Frame) -> io::Result<()> {
        self.send(frame);
        while !self.is_flushed() {
            wait(self.as_fd(), PollFlags::OUT)?;
            self.flush();
        }
        Ok(())
    }

    pub fn is_flushed(&self) -> bool {
        self.outgoing.is_empty()
    }

    /// Failure is left for [`Self::receive`] to report, after the other side's last messages.
    pub fn flush(&mut self) {
        while let Some(Frame(bytes)) = self.outgoing.front() {
            let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
            match send(&self.socket, &bytes[self.sent..], flags) {
                Ok(count) => self.sent += count,
                Err(Errno::AGAIN) => return,
                Err(Errno::INTR) => {}
                Err(_) => self.sent = bytes.len(),
            }
            if self.sent == bytes.len() {
                self.outgoing.pop_front();
                self.sent = 0;
            }
        }
    }

    /// Never reads past the end of a message, so the socket is readable while another waits.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Broken> {
        if self.incoming.len() == HEADER {
            if !self.fill()? {
                return Ok(None);
            }
            let length = self.announced_length()?;
            self.incoming.resize(HEADER + length, 0);
        }
        if !self.fill()? {
            return Ok(None);
        }
        let frame = std::mem::replace(&mut self.incoming, vec![0; HEADER]);
        self.received = 0;
        match postcard::take_from_bytes(&frame[HEADER..]) {
            Ok((message, [])) => Ok(Some(message)),
            _ => Err(Broken::Malformed),
        }
    }

    fn announced_length(&self) -> Result<usize, Broken> {
        let (words, _) = self.incoming.as_chunks();
        let version = u32::from_le_bytes(words[0]);
        let length = u32::from_le_bytes(words[1]) as usize;
        if version != VERSION {
            Err(Broken::Version(version))
        } else if length > self.limit {
            Err(Broken::Malformed)
        } else {
            Ok(length)
        }
    }

    /// Whether `incoming` is now full.
    fn fill(&mut self) -> Result<bool, Broken> {
        while self.received < self.incoming.len() {
            let room = &mut self.incoming[self.received..];
            match recv(&self.socket, room, RecvFlags::DONTWAIT) {
                Ok((count @ 1.., _)) => self.received += count,
                Err(Errno::AGAIN) => return Ok(false),
                Err(Errno::INTR) => {}
                Ok(_) | Err(Errno::CONNRESET | Errno::PIPE) => return Err(Broken::Closed),
                Err(_) => return Err(Broken::Silent),
            }
        }
        Ok(true)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Waits until `fd` has one of `events`.
pub(crate) fn wait(fd: BorrowedFd, events: PollFlags) -> io::Result<()> {
    retry_on_intr(|| poll(&mut [PollFd::new(&fd, events)], None))?;
    Ok(())
}
