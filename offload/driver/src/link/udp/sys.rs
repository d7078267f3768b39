//! The calls for GSO and GRO, which rustix does not wrap.

use std::mem;
use std::net::SocketAddrV4;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::c_int;
use rustix::io::Errno;

/// One control message. The header's size is a multiple of its alignment, so the value lies where
/// `CMSG_DATA` puts it, and the whole is as long as `CMSG_SPACE` says.
#[repr(C)]
struct Control<T> {
    header: libc::cmsghdr,
    value: T,
}

fn set_option(socket: BorrowedFd<'_>, level: c_int, name: c_int, value: c_int) -> bool {
    let len = size_of::<c_int>() as libc::socklen_t;
    let value = (&raw const value).cast();
    // SAFETY: `value` points to `len` readable bytes.
    unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, len) == 0 }
}

/// A kernel without GSO ignores the control message and sends a run as one datagram, so ask first.
pub(super) fn has_gso(socket: BorrowedFd<'_>) -> bool {
    set_option(socket, libc::SOL_UDP, libc::UDP_SEGMENT, 0)
}

pub(super) fn enable_gro(socket: BorrowedFd<'_>) -> bool {
    set_option(socket, libc::SOL_UDP, libc::UDP_GRO, 1)
}

#[cfg(test)]
pub(super) fn disable_checksums(socket: BorrowedFd<'_>) {
    assert!(set_option(socket, libc::SOL_SOCKET, libc::SO_NO_CHECK, 1));
}

/// Sends `parts` as one datagram, or as many of `frame_len` bytes. A connected socket needs no `to`.
pub(super) fn send<const N: usize>(
    socket: BorrowedFd<'_>,
    to: Option<SocketAddrV4>,
    parts: [*const [u8]; N],
    frame_len: Option<u16>,
) -> Result<(), Errno> {
    let mut data =
        parts.map(|it| libc::iovec { iov_base: it.cast_mut().cast(), iov_len: it.len() });
    // SAFETY: both are integers and pointers, for which zero is valid.
    let (mut message, mut control): (libc::msghdr, Control<u16>) = unsafe { mem::zeroed() };
    control.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<u16>()) as _;
    control.header.cmsg_level = libc::SOL_UDP;
    control.header.cmsg_type = libc::UDP_SEGMENT;
    message.msg_iov = data.as_mut_ptr();
    message.msg_iovlen = N as _;
    if let Some(frame_len) = frame_len {
        control.value = frame_len;
        message.msg_control = (&raw mut control).cast();
        message.msg_controllen = size_of_val(&control) as _;
    }
    let mut name = to.map(|to| libc::sockaddr_in {
        sin_family: libc::AF_INET as _,
        sin_port: to.port().to_be(),
        sin_addr: libc::in_addr { s_addr: to.ip().to_bits().to_be() },
        sin_zero: [0; 8],
    });
    if let Some(name) = &mut name {
        message.msg_namelen = size_of_val(name) as _;
        message.msg_name = (&raw mut *name).cast();
    }
    // SAFETY: `message` points to locals, and to parts that the kernel checks and only reads.
    if unsafe { libc::sendmsg(socket.as_raw_fd(), &message, 0) } >= 0 {
        return Ok(());
    }
    Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
}

/// Reads a datagram, or a run that GRO kept whole. Returns its length and that of its frames.
#[inline]
pub(super) fn receive_run(socket: BorrowedFd<'_>, into: &mut [u8]) -> Option<(usize, usize)> {
    let mut data = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    // SAFETY: both are integers and pointers, for which zero is valid.
    let (mut message, mut control): (libc::msghdr, Control<c_int>) = unsafe { mem::zeroed() };
    message.msg_iov = &raw mut data;
    message.msg_iovlen = 1;
    message.msg_control = (&raw mut control).cast();
    message.msg_controllen = size_of_val(&control) as _;
    // SAFETY: `message` points only to `into` and to locals, all writable, with their true lengths.
    let len = unsafe { libc::recvmsg(socket.as_raw_fd(), &mut message, 0) };
    let len = usize::try_from(len).ok()?;
    let kind = (control.header.cmsg_level, control.header.cmsg_type);
    if kind == (libc::SOL_UDP, libc::UDP_GRO) && control.value > 0 {
        return Some((len, control.value as usize));
    }
    Some((len, len))
}
