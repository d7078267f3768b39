//! A station's packets on the port itself.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use hydrant_core::ethernet::{HEADERS, Headers, Mac};
use hydrant_dpdk_sys::{BURST, Queue};

use super::Shared;
use super::arp::{ARP_LEN, Arp};
use super::routes::Route;
use super::waiting::{Due, Waiting};

pub(super) struct Wire {
    shared: Arc<Shared>,
    source: SocketAddrV4,
    queue: Queue,
    waiting: Waiting,
    /// Packets dropped on arrival.
    pub foreign: u64,
}

/// Room for a packet, unless the port has none.
#[inline]
fn room(queue: &mut Queue, len: usize) -> Option<&mut [u8]> {
    if queue.staged() == BURST {
        queue.send(Headers::seal);
    }
    queue.stage(len)
}

#[inline]
fn wrap(
    queue: &mut Queue,
    from: (Mac, SocketAddrV4),
    to: (Mac, SocketAddrV4),
    len: usize,
) -> Option<&mut [u8]> {
    Some(Headers::new(from, to).wrap(room(queue, HEADERS + len)?))
}

fn stage_arp(queue: &mut Queue, arp: Arp) {
    if let Some(packet) = room(queue, ARP_LEN) {
        arp.write(packet);
    }
}

impl Wire {
    pub(super) fn new(shared: Arc<Shared>, station: usize, mut queue: Queue) -> Self {
        let Shared { place, mac, path, hops, .. } = &*shared;
        if station == 0 && !place.borrowed {
            // Neighbours may remember the address from a job that had it on another port.
            stage_arp(&mut queue, Arp::request(*mac, place.address, place.address));
            queue.send(Headers::seal);
        }
        let source = SocketAddrV4::new(place.address, place.stations[station]);
        Self { waiting: Waiting::new(hops.len(), path.mtu), shared, source, queue, foreign: 0 }
    }

    /// Room for a frame, unless it has to be dropped.
    #[inline]
    pub(super) fn stage(&mut self, hop: usize, to: SocketAddrV4, len: usize) -> Option<&mut [u8]> {
        match self.shared.hops.mac(hop) {
            Some(mac) => wrap(&mut self.queue, (self.shared.mac, self.source), (mac, to), len),
            None => self.waiting.hold(hop, to, len, Instant::now()),
        }
    }

    #[inline]
    pub(super) fn flush(&mut self) {
        if !self.waiting.is_empty() {
            self.tend();
        }
        self.queue.send(Headers::seal);
    }

    #[cold]
    fn tend(&mut self) {
        let (Shared { mac, hops, .. }, queue, source) =
            (&*self.shared, &mut self.queue, self.source);
        self.waiting.tend(hops, Instant::now(), |due| match due {
            Due::Request { hop } => {
                stage_arp(queue, Arp::request(*mac, *source.ip(), hops.address(hop)))
            }
            Due::Frame { hop, to, bytes } => {
                let room =
                    hops.mac(hop).and_then(|it| wrap(queue, (*mac, source), (it, to), bytes.len()));
                room.into_iter().for_each(|room| room.copy_from_slice(bytes));
            }
        });
    }

    /// How long the latest wait for ARP has lasted, if one is open.
    pub(super) fn arp_wait(&self) -> Option<Duration> {
        (!self.waiting.is_empty()).then(Instant::now).and_then(|now| self.waiting.age(now))
    }

    /// Takes in an ARP packet that did not come through the port.
    pub(super) fn hear(&mut self, packet: &[u8]) {
        if let Some(reply) = Arp::parse(packet).and_then(|arp| self.shared.hear(arp)) {
            stage_arp(&mut self.queue, reply);
        }
    }

    /// Shows this station's frames, and passes on those of the process's others. Returns how many
    /// packets came, of any kind. Answers to ARP are left staged.
    #[inline]
    pub(super) fn receive(&mut self, mut each: impl FnMut(&[u8])) -> usize {
        let shared = &*self.shared;
        let mut replies = heapless::Vec::<Arp, BURST>::new();
        let count = self.queue.receive(|packet, verified| match shared.unwrap(packet, verified) {
            Some((port, frame)) if port == self.source.port() => each(frame),
            Some((port, frame)) => match shared.place.stations.iter().position(|&it| it == port) {
                Some(station) => shared.inboxes[station].give(frame),
                None => self.foreign += 1,
            },
            None => match Arp::parse(packet) {
                Some(arp) => replies.extend(shared.hear(arp)),
                None => self.foreign += 1,
            },
        });
        replies.iter().for_each(|&reply| stage_arp(&mut self.queue, reply));
        count
    }
}

impl Shared {
    /// Returns the reply that is due, if the kernel does not give it.
    fn hear(&self, arp: &Arp) -> Option<Arp> {
        self.hops.learn(arp);
        arp.answer(self.mac, self.place.address).filter(|_| !self.place.borrowed)
    }

    /// The UDP port and the frame of a packet that is whole, undamaged and for our address.
    #[inline]
    fn unwrap<'a>(&self, packet: &'a [u8], verified: bool) -> Option<(u16, &'a [u8])> {
        let (headers, rest) = Headers::of_udp(packet)?;
        let (mac, to) = headers.destination();
        if mac != self.mac || *to.ip() != self.place.address {
            return None;
        }
        let frame = headers.frame(rest);
        let sound = |it: &&[u8]| it.len() <= self.path.mtu && headers.is_sound(it, verified);
        let frame = frame.filter(sound);
        if frame.is_none() && headers.is_unfinished() {
            self.complain(headers.source(), to.port());
        }
        Some((to.port(), frame?))
    }

    /// No frame from that peer will ever pass, and nothing else can tell the user why.
    #[cold]
    fn complain(&self, from: Ipv4Addr, port: u16) {
        static ONCE: Once = Once::new();
        let sent_by = |route: &Route| matches!(route, Route::Wire { to, .. } if *to.ip() == from);
        if !ONCE.is_completed()
            && self.place.stations.contains(&port)
            && self.routes.iter().any(sent_by)
        {
            ONCE.call_once(|| {
                let _ = writeln!(
                    io::stderr(),
                    "hydrant: {} drops packets from {from}, whose checksums were left for hardware \
                     to finish; run `ethtool -K INTERFACE tx off` there",
                    self.place.port
                );
            });
        }
    }
}
