//! Packets that an ordinary socket does not make, for the test's own interface `far`.

use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, netdevice};

use crate::lab::NEAR_MAC;

/// Has the socket send runs of `len` bytes a datagram.
pub fn segment(socket: &UdpSocket, len: usize) {
    let (fd, len) = (socket.as_raw_fd(), len as libc::c_int);
    // SAFETY: the option takes an integer.
    let status = unsafe {
        libc::setsockopt(fd, libc::SOL_UDP, libc::UDP_SEGMENT, (&raw const len).cast(), 4)
    };
    assert_eq!(status, 0);
}

/// Sends whole Ethernet packets, and hears ARP.
pub struct Tap(OwnedFd);

impl Tap {
    pub fn open() -> Self {
        let socket = rustix::net::socket(AddressFamily::PACKET, SocketType::RAW, None).unwrap();
        let name = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as _,
            sll_protocol: (libc::ETH_P_ARP as u16).to_be(),
            sll_ifindex: netdevice::name_to_index(&socket, "far").unwrap() as _,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let len = size_of_val(&name) as _;
        // SAFETY: `name` has `len` readable bytes.
        assert_eq!(unsafe { libc::bind(socket.as_raw_fd(), (&raw const name).cast(), len) }, 0);
        Self(socket)
    }

    /// The kernel refuses a few malformed packets itself.
    pub fn send(&self, packet: &[u8]) {
        let _ = rustix::net::send(&self.0, packet, SendFlags::empty());
    }

    /// The targets of the ARP packets that have come.
    pub fn asked_for(&self) -> Vec<Ipv4Addr> {
        let next = || {
            let mut packet = [0; 42];
            rustix::net::recv(&self.0, &mut packet, RecvFlags::DONTWAIT).ok()?;
            packet.last_chunk::<4>().map(|&it| it.into())
        };
        std::iter::from_fn(next).collect()
    }
}

fn checksum(bytes: &[u8]) -> [u8; 2] {
    let word = |pair: &[u8]| u32::from(pair[0]) * 256 + u32::from(*pair.get(1).unwrap_or(&0));
    (0xffff - (bytes.chunks(2).map(word).sum::<u32>() % 0xffff) as u16).to_be_bytes()
}

/// A sound packet from `far`, made with none of the link's code.
pub fn udp(to: SocketAddrV4, data: &[u8]) -> Vec<u8> {
    let addresses = [[192, 0, 2, 2], to.ip().octets()].concat();
    let [ip_len, udp_len] = [28, 8].map(|headers| (headers + data.len() as u16).to_be_bytes());
    let mut ip = [&[0x45, 0], &ip_len[..], &[0, 0, 0x40, 0, 64, 17, 0, 0], &addresses].concat();
    let mut udp = [&[0, 9], &to.port().to_be_bytes()[..], &udp_len, &[0, 0], data].concat();
    let sums = [checksum(&ip), checksum(&[&addresses, &[0, 17][..], &udp_len, &udp].concat())];
    ip[10..12].copy_from_slice(&sums[0]);
    udp[6..8].copy_from_slice(&sums[1]);
    [&NEAR_MAC[..], &[2, 0, 0, 0, 0, 2, 8, 0], &ip, &udp].concat()
}
