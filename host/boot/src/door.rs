//! The socket that a member inherits from the launcher.
//!
//! Every program that a rank's wrapper script starts shares this socket, so an answer sent on it
//! could reach the wrong one. It therefore carries only a knock: one end each of two new, private sockets,
//! on the first of which the hub welcomes the first caller and turns the others away.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};

use crate::channel::Broken;

pub(crate) const FD_VARIABLE: &str = "HYDRANT_BOOTSTRAP_FD";
/// Tells the door from whatever else may have come to have its descriptor number.
pub(crate) const ID_VARIABLE: &str = "HYDRANT_BOOTSTRAP_ID";

const KNOCK: &[u8] = b"hydrant";
/// Shell scripts use the descriptors below this one as they please.
const LOWEST_FD: i32 = 10;

/// A member's end of its socket to the [`Hub`](crate::Hub).
///
/// The launcher gives the member [`Door::variables`], and clears close-on-exec in its process.
#[derive(Debug)]
pub struct Door {
    socket: OwnedFd,
    identity: String,
}

impl Door {
    /// Returns the hub's end as well.
    pub(crate) fn new() -> io::Result<(OwnedFd, Self)> {
        let (hub, member) = pair(SocketType::SEQPACKET)?;
        let socket = fcntl_dupfd_cloexec(member, LOWEST_FD)?;
        let identity = identity(socket.as_fd())?;
        Ok((hub, Self { socket, identity }))
    }

    /// The environment through which [`Bootstrap::join`](crate::Bootstrap::join) finds the door.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        [(FD_VARIABLE, self.socket.as_raw_fd().to_string()), (ID_VARIABLE, self.identity.clone())]
    }

    /// The line and the hotline of a member in the hub's own process.
    #[doc(hidden)]
    pub fn knock(&self) -> io::Result<[OwnedFd; 2]> {
        Ok(knock(self.as_fd())?)
    }
}

impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub(crate) fn identity(fd: BorrowedFd) -> io::Result<String> {
    let stat = rustix::fs::fstat(fd)?;
    Ok(format!("{}:{}", stat.st_dev, stat.st_ino))
}

fn pair(kind: SocketType) -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    socketpair(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None)
}

/// Returns the socket on which the hub will answer, and the hotline's.
pub(crate) fn knock(door: BorrowedFd) -> rustix::io::Result<[OwnedFd; 2]> {
    let [(ours, theirs), (hotline, far_end)] =
        [pair(SocketType::STREAM)?, pair(SocketType::STREAM)?];
    let passed = [theirs.as_fd(), far_end.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&passed));
    let text = [IoSlice::new(KNOCK)];
    retry_on_intr(|| sendmsg(door, &text, &mut control, SendFlags::NOSIGNAL))?;
    Ok([ours, hotline])
}

/// Returns the sockets of a caller, if one is waiting. One of an earlier version has no hotline.
pub(crate) fn answer(door: BorrowedFd) -> Result<Option<(OwnedFd, Option<OwnedFd>)>, Broken> {
    let mut text = [0; KNOCK.len() + 1];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    let length = match recvmsg(door, &mut [IoSliceMut::new(&mut text)], &mut control, flags) {
        Ok(message) if message.bytes > 0 => message.bytes,
        Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
        Ok(_) | Err(_) => return Err(Broken::Closed),
    };
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut passed) => Some((passed.next()?, passed.next())),
        _ => None,
    });
    match socket {
        Some(socket) if text[..length] == *KNOCK => Ok(Some(socket)),
        _ => Err(Broken::Malformed),
    }
}
