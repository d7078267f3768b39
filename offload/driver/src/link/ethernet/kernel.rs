//! The kernel's part in a port that is one of its interfaces.
//!
//! Each station has a kernel socket. That reserves its UDP port, keeps the kernel from answering
//! with ICMP, and carries the frames between processes of one host, which no wire brings back.

use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use hydrant_dpdk_sys::Driver;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::arp::ETHERTYPE_ARP;
use super::interface::Interface;
use super::sys::{self, SocketWatch};
use super::{EthernetError, PortName, filter, xdp};
use crate::error::failed;

/// More than a whole ring is charged, since af_packet waits when its socket has no room.
const PORT_BUFFER: i32 = 32 << 20;
const SOCKET_BUFFER: i32 = 4 << 20;

/// A station's descriptors.
pub(super) struct Sockets {
    pub udp: UdpSocket,
    /// The driver's own socket, for this station's queue.
    pub port: OwnedFd,
    /// With XDP, which cannot give a packet to both us and the kernel. One station has it.
    pub arp: Option<OwnedFd>,
    /// Keeps the XDP program attached.
    _program: Option<OwnedFd>,
}

/// Call before the driver opens its sockets.
pub(super) fn watch(port: &PortName) -> Result<SocketWatch, EthernetError> {
    let family = if port.driver == Driver::Xdp { libc::AF_XDP } else { libc::AF_PACKET };
    Ok(SocketWatch::new(family).map_err(failed("list this process's sockets"))?)
}

/// Returns each station's UDP port and sockets, with its packets steered to them.
pub(super) fn attach(
    port: &PortName,
    interface: &Interface,
    address: Ipv4Addr,
    watch: SocketWatch,
    stations: usize,
) -> Result<(Vec<u16>, Vec<Sockets>), EthernetError> {
    let queues = watch.opened().and_then(|found| match found.len() == stations {
        true => Ok(found),
        false => Err(std::io::Error::other(format!("it has {}, not {stations}", found.len()))),
    });
    let queues = queues.map_err(failed("find the driver's sockets"))?;
    let bind = |_| {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        let filter = filter::for_kernel(interface.index, port.driver == Driver::Packet);
        sys::attach_filter(socket.as_fd(), &filter)?;
        sys::grow_buffers(socket.as_fd(), SOCKET_BUFFER);
        socket.set_nonblocking(true)?;
        Ok((socket.local_addr()?.port(), socket))
    };
    let bound: std::io::Result<(Vec<_>, Vec<_>)> = (0..stations).map(bind).collect();
    let (ports, udp) = bound.map_err(failed("bind a UDP socket"))?;
    let known = interface.addresses.iter().any(|it| it.0 == address);
    let (mut arp, mut program) = (None, None);
    if port.driver == Driver::Xdp {
        let map = sys::socket_map(&queues).map_err(failed("create a map for XDP"))?;
        let code = xdp::program(map.as_fd(), address, &ports, known);
        program = Some(xdp::attach(&port.name, interface.index, &code)?);
        arp = Some(arp_socket(interface.index).map_err(failed("open a socket for ARP"))?);
    } else {
        for (queue, own) in queues.iter().map(AsFd::as_fd).zip(ports.chunks(1)) {
            let ports = if sys::is_in_fanout(queue) { &ports } else { own };
            let filter = filter::for_port(address, ports, known);
            sys::attach_filter(queue, &filter).map_err(failed("filter the port's packets"))?;
            sys::grow_buffers(queue, PORT_BUFFER);
        }
    }
    let sockets = |(udp, port)| Sockets { udp, port, arp: arp.take(), _program: program.take() };
    Ok((ports, udp.into_iter().zip(queues).map(sockets).collect()))
}

fn arp_socket(index: u32) -> std::io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = socket_with(AddressFamily::PACKET, SocketType::RAW, flags, None)?;
    sys::bind_packets(socket.as_fd(), index, ETHERTYPE_ARP)?;
    Ok(socket)
}
