//! Gathers frames into runs, each of which leaves in one system call.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::os::fd::AsFd;

use hydrant_core::Rank;
use rustix::io::Errno;
use rustix::net::SendFlags;

use super::{Buffer, MAX_DATAGRAM, connect_socket, sys};

/// Runs open at once, so that frames for a few stations can alternate and still be merged.
const RUNS: usize = 8;
/// The most segments that every kernel with GSO accepts.
const MAX_RUN_FRAMES: usize = 64;
/// A connected socket skips the route lookup, but costs a descriptor per station.
const MAX_CONNECTED: usize = 32;
const NO_STATION: usize = usize::MAX;

struct Station {
    address: SocketAddrV4,
    connected: Option<UdpSocket>,
}

impl Station {
    /// The socket to send from, and the address if that needs one.
    fn way<'a>(&'a self, shared: &'a UdpSocket) -> (&'a UdpSocket, Option<SocketAddrV4>) {
        self.connected.as_ref().map_or((shared, Some(self.address)), |socket| (socket, None))
    }
}

/// Frames for one station, end to end. All have the same length, but the last may be shorter.
#[derive(Clone, Copy, Default)]
struct Run {
    station: usize,
    frame_len: usize,
    frames: usize,
    bytes: usize,
}

impl Run {
    fn takes(&self, station: usize, len: usize) -> bool {
        self.station == station
            && (1..=self.frame_len).contains(&len)
            && self.bytes == self.frames * self.frame_len
            && self.bytes + len <= MAX_DATAGRAM
            && self.frames < MAX_RUN_FRAMES
    }
}

pub(super) struct Sender {
    stations: Vec<Station>,
    station_of: Vec<u32>,
    runs: [Run; RUNS],
    buffers: [Box<Buffer>; RUNS],
    /// One bit for each run that holds frames.
    open: u32,
    gso: bool,
}

impl Sender {
    pub(super) fn new(gso: bool) -> Self {
        Self {
            stations: Vec::new(),
            station_of: Vec::new(),
            runs: [Run::default(); RUNS],
            buffers: std::array::from_fn(|_| Box::new(Buffer([0; MAX_DATAGRAM]))),
            open: 0,
            gso,
        }
    }

    pub(super) fn route(&mut self, own: Ipv4Addr, by_rank: Vec<SocketAddrV4>) {
        let mut known = HashMap::new();
        self.stations.clear();
        self.station_of.clear();
        for address in by_rank {
            let index = self.stations.len();
            let station = *known.entry(address).or_insert(index);
            if station == index {
                let connected = (index < MAX_CONNECTED).then(|| connect_socket(own, address).ok());
                self.stations.push(Station { address, connected: connected.flatten() });
            }
            self.station_of.push(station as u32);
        }
    }

    /// `shared` serves the stations that have no socket of their own.
    #[inline]
    pub(super) fn stage(&mut self, shared: &UdpSocket, to: Rank, len: usize) -> &mut [u8] {
        let station = self.station_of.get(to as usize);
        let station = station.map_or(NO_STATION, |&station| station as usize);
        let slot = station % RUNS;
        if self.open & (1 << slot) != 0 && !self.runs[slot].takes(station, len) {
            self.send(shared, slot);
        }
        let run = &mut self.runs[slot];
        if self.open & (1 << slot) == 0 {
            self.open |= 1 << slot;
            *run = Run { station, frame_len: len, ..Run::default() };
        }
        run.frames += 1;
        run.bytes += len;
        &mut self.buffers[slot].0[run.bytes - len..run.bytes]
    }

    #[inline]
    pub(super) fn flush(&mut self, shared: &UdpSocket) {
        while self.open != 0 {
            self.send(shared, self.open.trailing_zeros() as usize);
        }
    }

    pub(super) fn send_gathered(&mut self, shared: &UdpSocket, to: Rank, parts: [*const [u8]; 2]) {
        self.flush(shared);
        if let Some(&station) = self.station_of.get(to as usize) {
            let (socket, to) = self.stations[station as usize].way(shared);
            if sys::send(socket.as_fd(), to, parts, None) == Err(Errno::FAULT) {
                // A copy would have crashed here. Taken for a loss, it would be sent again for ever.
                eprintln!(
                    "hydrant: the source of a transfer, at {:p}, cannot be read",
                    parts[1].cast::<u8>()
                );
                std::process::abort();
            }
        }
    }

    /// Closes a run. Whatever the kernel refuses is lost, like any datagram.
    fn send(&mut self, shared: &UdpSocket, slot: usize) {
        self.open &= !(1 << slot);
        let run = self.runs[slot];
        let Some(station) = self.stations.get(run.station) else {
            return;
        };
        let bytes = &self.buffers[slot].0[..run.bytes];
        let (socket, to) = station.way(shared);
        let send_frame = |frame| {
            let _ = match to {
                None => rustix::net::send(socket, frame, SendFlags::empty()),
                Some(to) => rustix::net::sendto(socket, frame, SendFlags::empty(), &to),
            };
        };
        if run.frames == 1 {
            return send_frame(bytes);
        }
        if self.gso {
            match sys::send(socket.as_fd(), to, [bytes], Some(run.frame_len as u16)) {
                Err(Errno::INVAL | Errno::IO | Errno::MSGSIZE | Errno::OPNOTSUPP) => {
                    self.gso = false;
                }
                _ => return,
            }
        }
        bytes.chunks(run.frame_len).for_each(send_frame);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::open_socket;
    use super::*;

    #[test]
    fn frames_arrive_after_the_kernel_rejects_gso() {
        let (receiver, address) = open_socket(Ipv4Addr::LOCALHOST).unwrap();
        receiver.set_nonblocking(false).unwrap();
        let limit = Duration::from_secs(30);
        receiver.set_read_timeout(Some(limit)).unwrap();
        let mut sender = Sender::new(true);
        sender.route(Ipv4Addr::LOCALHOST, vec![address]);
        // Linux does not segment for a socket that sends no checksums.
        sys::disable_checksums(sender.stations[0].connected.as_ref().unwrap().as_fd());

        for fill in 0..3 {
            sender.stage(&receiver, 0, 100).fill(fill);
        }
        sender.flush(&receiver);

        assert!(!sender.gso);
        for fill in 0..3 {
            let mut frame = [0xff; 400];
            let len = receiver.recv(&mut frame).unwrap();
            assert_eq!(frame[..len], [fill; 100]);
        }
    }
}
