//! The floors: the same ranks on the same cores, with no Hydrant between them.
//!
//! Waits here spin with no `pause`, which would add its own latency.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use hydrant_dpdk_sys::{Memif, Ports, Role, Setup};

use super::context::{Context, cpu_timed};
use super::pattern::{expect, place};
use super::{Trial, WORDS};
use crate::Result;
use crate::unit::Unit;

pub const LINE: Trial = Trial::paced("line", Unit::Seconds, line);
pub const COPIES: Trial = Trial::paced("copies", Unit::Seconds, copies);
pub const STORE: Trial = Trial::paced("store", Unit::PerSecond, store);
pub const MEMCPY: Trial = Trial::paced("memcpy", Unit::BytesPerSecond, memcpy);
pub const SOCKETS: Trial = Trial::paced("sockets", Unit::Seconds, sockets);
pub const SEND_CPU: Trial = Trial::paced("send-cpu", Unit::Seconds, send_cpu);
pub const MEMIF: Trial = Trial::paced("memif", Unit::Seconds, memif);
pub(super) const ALL: &[Trial] = &[LINE, COPIES, STORE, MEMCPY, SOCKETS, SEND_CPU, MEMIF];

/// Datagrams that a default receive buffer holds with room to spare.
const SEND_BURST: u64 = 64;
const FRAME: usize = 64;
pub const LARGEST_FRAME: usize = 2048;
const LARGEST_DATAGRAM: usize = 65_504;
const WORD: usize = size_of::<u64>();

/// One cache line, there and back.
fn line(context: &mut Context, count: u64) -> Result<f64> {
    let (lines, pattern) = (&context.board.lines, context.pattern());
    let line = &lines[context.turn as usize % lines.len()];
    let trips = (0..count).map(|number| (pattern.word(2 * number), pattern.word(2 * number + 1)));
    context.time_all(|| {
        if context.leads() {
            for (ping, pong) in trips {
                line.set(ping);
                while line.get() != pong {}
            }
        } else {
            for (ping, pong) in trips {
                while line.get() != ping {}
                line.set(pong);
            }
        }
        Ok(())
    })
}

/// A copy into shared memory, and one back. The last word of each says that it has come.
fn copies(context: &mut Context, count: u64) -> Result<f64> {
    context.fill_source();
    let (board, pattern, leads) = (context.board, context.pattern(), context.leads());
    let body = &context.source()[..context.words(1, WORDS / 2)? - 1];
    let [outbox, inbox] = [leads, !leads].map(|half| usize::from(half) * WORDS / 2);
    let [told, heard] = [outbox, inbox].map(|start| &board.data[start + body.len()]);
    let seconds = context.time_all(|| {
        for mark in (0..count).map(|number| pattern.word(number)) {
            while !leads && heard.load(Acquire) != mark {}
            board.copy(outbox, body);
            told.store(mark, Release);
            while leads && heard.load(Acquire) != mark {}
        }
        Ok(())
    })?;
    context.meet()?;
    let landed = board.data[inbox..][..body.len()].iter().map(|word| word.load(Relaxed));
    pattern.check(landed).map(|()| seconds)
}

fn store(context: &mut Context, count: u64) -> Result<f64> {
    let (board, pattern) = (context.board, context.pattern());
    let seconds = context.time_leader(|| {
        (0..count).for_each(|number| board.store(place(number), pattern.word(number)));
        Ok(())
    })?;
    if !context.leads() {
        pattern.check_table(count, board.data.iter().map(|word| word.load(Relaxed)))?;
    }
    Ok(seconds)
}

fn memcpy(context: &mut Context, count: u64) -> Result<f64> {
    context.fill_source();
    let (board, source) = (context.board, &context.source()[..context.words(WORDS, WORDS)?]);
    let seconds = context.time_leader(|| {
        (0..count).for_each(|_| black_box(board).copy(0, source));
        Ok(())
    })?;
    if !context.leads() {
        context
            .pattern()
            .check(board.data[..source.len()].iter().map(|word| word.load(Relaxed)))?;
    }
    Ok(seconds)
}

fn sockets(context: &mut Context, count: u64) -> Result<f64> {
    let socket = connect(context)?;
    let mut datagram = vec![0; WORD * context.words(1, LARGEST_DATAGRAM / WORD)?];
    context.time_all(|| {
        for number in 0..count {
            if context.leads() {
                datagram[..WORD].copy_from_slice(&number.to_ne_bytes());
                socket.send(&datagram)?;
                expect(receive(&socket, &mut datagram)?, number)?;
            } else {
                receive(&socket, &mut datagram)?;
                socket.send(&datagram)?;
            }
        }
        Ok(())
    })
}

/// The sender's CPU time. Each burst is answered, so that none overflows the receiver.
fn send_cpu(context: &mut Context, count: u64) -> Result<f64> {
    let (socket, mut seconds) = (connect(context)?, 0.0);
    context.meet()?;
    for first in (0..count).step_by(SEND_BURST as usize) {
        let mut burst = first..count.min(first + SEND_BURST);
        if context.leads() {
            let send = |number: u64| Ok(socket.send(&number.to_ne_bytes()).map(drop)?);
            seconds += cpu_timed(|| burst.try_for_each(send))?;
            expect(receive(&socket, &mut [0; WORD])?, first)?;
        } else {
            burst.try_for_each(|number| expect(receive(&socket, &mut [0; WORD])?, number))?;
            socket.send(&first.to_ne_bytes())?;
        }
    }
    Ok(seconds)
}

/// A connected socket skips the route look-up on every send.
fn connect(context: &mut Context) -> Result<Rc<UdpSocket>> {
    if let Some(socket) = &context.socket {
        return Ok(socket.clone());
    }
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.set_nonblocking(true)?;
    context.own().note.set(socket.local_addr()?.port().into());
    context.meet()?;
    socket.connect((Ipv4Addr::LOCALHOST, context.partner().note.get() as u16))?;
    Ok(context.socket.insert(Rc::new(socket)).clone())
}

/// Fills `bytes` from one datagram, and returns its first word.
#[inline(always)]
fn receive(socket: &UdpSocket, bytes: &mut [u8]) -> Result<u64> {
    loop {
        match socket.recv(bytes) {
            Ok(len) => {
                expect(len as u64, bytes.len() as u64)?;
                return Ok(u64::from_ne_bytes(bytes[..WORD].try_into()?));
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// One frame, which both sides reflect until rank 0 takes it in and checks it.
fn memif(context: &mut Context, count: u64) -> Result<f64> {
    let mut ports = context.memif.take().map_or_else(|| open_memif(context), Ok)?;
    let frame = vec![context.turn as u8; FRAME.max(WORD * context.words(0, LARGEST_FRAME / WORD)?)];
    let seconds = context.time_all(|| {
        if context.leads() {
            ports.stage(0, frame.len()).copy_from_slice(&frame);
            expect(ports.send(0) as u64, 1)?;
        }
        for _ in u64::from(context.leads())..count {
            while ports.reflect(0) == 0 {}
        }
        let mut intact = true;
        while context.leads() && ports.receive(0, 1, |back| intact = back == frame) == 0 {}
        if intact { Ok(()) } else { Err("the frame came back changed".into()) }
    })?;
    context.memif = Some(ports);
    Ok(seconds)
}

fn open_memif(context: &Context) -> Result<Ports> {
    let mut setup = Setup::start(LARGEST_FRAME)?;
    context.own().note.set(RandomState::new().hash_one(0));
    context.meet()?;
    let seats = context.seats();
    let (socket, secret) = (format!("bench-{:x}", seats[0].note.get()), seats[1].note.get());
    let end = |role| Memif { socket: &socket, secret, role, slots: 512 };
    if context.leads() {
        setup.add_memif(&end(Role::Server))?;
    }
    context.meet()?;
    if !context.leads() {
        setup.add_memif(&end(Role::Client))?;
    }
    Ok(setup.finish(Duration::from_secs(10))?)
}
