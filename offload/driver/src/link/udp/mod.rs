//! Frames as datagrams on kernel sockets.
//!
//! Batching is left to GSO and GRO, which take a run of frames through the network stack as one
//! packet. `sendmmsg` and `recvmmsg` only save kernel entries, a few percent of a datagram's cost,
//! and they make a lone frame dearer.

mod send;
#[allow(unsafe_code)]
mod sys;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use hydrant_core::Rank;
use hydrant_core::link::{Link, MAX_MTU, Path};
use rustix::net::{RecvFlags, sockopt};

use super::{LinkError, MAX_IP_MTU, frame_room};
use send::Sender;

/// The most that one IPv4 datagram, or one GSO run, can carry.
const MAX_DATAGRAM: usize = 65_507;
/// Asked of the kernel, which grants no more than `net.core.rmem_max` and `wmem_max`.
pub const SOCKET_BUFFER: usize = 4 << 20;
/// This many reads in a row that find something mean a stream, not an exchange.
const STREAM_STREAK: usize = 2;
/// The most datagrams in one burst.
const BURST_DATAGRAMS: usize = 16;
/// A burst ends after this many bytes, so that acknowledgements keep flowing.
const BURST_BYTES: usize = 192 << 10;

/// Room for one datagram, aligned for the kernel's copy.
#[repr(align(64))]
struct Buffer([u8; MAX_DATAGRAM]);

/// A link over UDP.
///
/// Its descriptor is readable whenever [`receive`](Link::receive) has something to show.
pub struct UdpLink {
    socket: UdpSocket,
    address: SocketAddrV4,
    path: Path,
    sender: Sender,
    /// Every datagram lands here, so it stays in cache.
    inbox: Box<Buffer>,
    gro: bool,
    streak: usize,
}

impl UdpLink {
    /// As [`bind_to`](Self::bind_to), on loopback.
    pub fn bind(mtu: Option<usize>) -> Result<Self, LinkError> {
        Self::bind_to(Ipv4Addr::LOCALHOST, "lo", mtu)
    }

    /// Binds a free port on `address`, which is one of `interface`'s.
    ///
    /// `mtu` is the size of an IP packet, such as 1500, so frames are 28 bytes less. The default
    /// is the most that the interface carries.
    pub fn bind_to(
        address: Ipv4Addr,
        interface: &str,
        mtu: Option<usize>,
    ) -> Result<Self, LinkError> {
        let failed = |action| move |cause| LinkError::System { action, cause };
        let (socket, address) = open_socket(address).map_err(failed("bind a UDP socket"))?;
        let limit = super::ethernet::mtu_of(interface).map_err(failed("read an MTU"))?;
        let limit = limit.min(MAX_IP_MTU);
        let mtu = frame_room(mtu.unwrap_or(limit), limit)?.min(MAX_MTU);
        let granted = grow_receive_buffer(&socket).map_err(failed("size a socket's buffer"))?;
        // GRO needs the dearer `recvmsg`, which only pays where full frames can share a datagram.
        let gro = 2 * mtu <= MAX_DATAGRAM && sys::enable_gro(socket.as_fd());
        Ok(Self {
            sender: Sender::new(sys::has_gso(socket.as_fd())),
            socket,
            address,
            path: Path { mtu, depth: depth(granted, mtu), verifies: true },
            inbox: Box::new(Buffer([0; MAX_DATAGRAM])),
            gro,
            streak: 0,
        })
    }

    /// Where other stations reach this one.
    pub fn address(&self) -> SocketAddrV4 {
        self.address
    }

    /// Gives the address of each rank's station. Frames for any other rank are dropped.
    pub fn route(&mut self, by_rank: Vec<SocketAddrV4>) {
        self.flush();
        self.sender.route(*self.address.ip(), by_rank);
    }

    /// What this link can do.
    pub fn path(&self) -> Path {
        self.path
    }

    /// Reads one datagram, and returns its length and that of the frames in it.
    #[inline]
    fn read(&mut self) -> Option<(usize, usize)> {
        if self.gro {
            return sys::receive_run(self.socket.as_fd(), &mut self.inbox.0);
        }
        let inbox = &mut self.inbox.0[..];
        let (len, _) = rustix::net::recv(&self.socket, inbox, RecvFlags::empty()).ok()?;
        Some((len, len))
    }
}

impl Link for UdpLink {
    #[inline]
    fn stage(&mut self, to: Rank, len: usize) -> &mut [u8] {
        debug_assert!(len <= self.path.mtu);
        self.sender.stage(&self.socket, to, len)
    }

    /// Smaller frames gain more by leaving in runs.
    #[inline(always)]
    fn gathers(&self, len: usize) -> bool {
        2 * len > MAX_DATAGRAM
    }

    fn send_gathered(&mut self, to: Rank, head: &[u8], tail: *const [u8]) {
        self.sender.send_gathered(&self.socket, to, [head, tail]);
    }

    #[inline]
    fn flush(&mut self) {
        self.sender.flush(&self.socket);
    }

    #[inline]
    fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        // In an exchange, a second read would find nothing and delay the answer.
        let streaming = self.streak >= STREAM_STREAK;
        let (mut frames, mut bytes) = (0, 0);
        for _ in 0..if streaming { BURST_DATAGRAMS } else { 1 } {
            let Some((len, frame_len)) = self.read() else {
                self.streak = 0;
                return frames;
            };
            let mut rest = &self.inbox.0[..len];
            loop {
                let (frame, after) = rest.split_at(frame_len.min(rest.len()));
                each(frame);
                frames += 1;
                rest = after;
                if rest.is_empty() {
                    break;
                }
            }
            bytes += len;
            if bytes >= BURST_BYTES {
                break;
            }
        }
        self.streak = STREAM_STREAK.min(self.streak + 1);
        frames
    }
}

impl AsFd for UdpLink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn open_socket(address: Ipv4Addr) -> io::Result<(UdpSocket, SocketAddrV4)> {
    let socket = UdpSocket::bind((address, 0))?;
    // A window's frames may all be waiting for a real device, and any that do not fit are lost.
    sockopt::set_socket_send_buffer_size(&socket, SOCKET_BUFFER)?;
    socket.set_nonblocking(true)?;
    match socket.local_addr()? {
        SocketAddr::V4(address) => Ok((socket, address)),
        SocketAddr::V6(_) => Err(io::ErrorKind::AddrNotAvailable.into()),
    }
}

fn connect_socket(from: Ipv4Addr, to: SocketAddrV4) -> io::Result<UdpSocket> {
    let (socket, _) = open_socket(from)?;
    socket.connect(to)?;
    Ok(socket)
}

/// Returns the size that the kernel granted.
fn grow_receive_buffer(socket: &UdpSocket) -> io::Result<usize> {
    sockopt::set_socket_recv_buffer_size(socket, SOCKET_BUFFER)?;
    Ok(sockopt::socket_recv_buffer_size(socket)?)
}

/// How many frames of `mtu` bytes fit a receive buffer of `granted` bytes.
fn depth(granted: usize, mtu: usize) -> usize {
    // The kernel charges for what it allocated: a power of two for a small packet with its headers,
    // pages for a large one, and a descriptor for either.
    let charge = match mtu + 512 {
        small @ ..=16_384 => small.next_power_of_two() + 512,
        large => large + 1024,
    };
    // Up to a quarter of the buffer stays charged to datagrams that were already read.
    (granted / 4 * 3 / charge).max(2)
}
