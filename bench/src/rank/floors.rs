//! The floors: the same ranks on the same cores, with no Hydrant between them.
//!
//! Waits here spin with no `pause`, which would add its own latency.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hydrant_dpdk_sys::{Memif, Ports, Role, Setup};

use super::Trial;
use super::context::{Context, cpu_timed};
use super::pattern::{expect, place};
use crate::Result;
use crate::unit::Unit;

pub const LINE: Trial = Trial::paced("line", Unit::Seconds, line);
pub const STORE: Trial = Trial::paced("store", Unit::PerSecond, store);
pub const MEMCPY: Trial = Trial::paced("memcpy", Unit::BytesPerSecond, memcpy);
pub const SOCKETS: Trial = Trial::paced("sockets", Unit::Seconds, sockets);
pub const SEND_CPU: Trial = Trial::paced("send-cpu", Unit::Seconds, send_cpu);
pub const MEMIF: Trial = Trial::paced("memif", Unit::Seconds, memif);
pub(super) const ALL: &[Trial] = &[LINE, STORE, MEMCPY, SOCKETS, SEND_CPU, MEMIF];

/// Datagrams that a default receive buffer holds with room to spare.
const SEND_BURST: u64 = 64;
const FRAME: usize = 64;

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
    let (board, source) = (context.board, context.source());
    let seconds = context.time_leader(|| {
        (0..count).for_each(|_| black_box(board).copy(source));
        Ok(())
    })?;
    if !context.leads() {
        context.pattern().check(board.data.iter().map(|word| word.load(Relaxed)))?;
    }
    Ok(seconds)
}

fn sockets(context: &mut Context, count: u64) -> Result<f64> {
    let socket = connect(context)?;
    context.time_all(|| {
        for number in 0..count {
            if context.leads() {
                socket.send(&number.to_ne_bytes())?;
                expect(receive(&socket)?, number)?;
            } else {
                socket.send(&receive(&socket)?.to_ne_bytes())?;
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
            expect(receive(&socket)?, first)?;
        } else {
            burst.try_for_each(|number| expect(receive(&socket)?, number))?;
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

#[inline(always)]
fn receive(socket: &UdpSocket) -> Result<u64> {
    let mut bytes = [0; 8];
    loop {
        match socket.recv(&mut bytes) {
            Ok(_) => return Ok(u64::from_ne_bytes(bytes)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// One frame, which both sides reflect until rank 0 takes it in and checks it.
fn memif(context: &mut Context, count: u64) -> Result<f64> {
    let mut ports = context.memif.take().map_or_else(|| open_memif(context), Ok)?;
    let frame = [context.turn as u8; FRAME];
    let seconds = context.time_all(|| {
        if context.leads() {
            ports.stage(0, FRAME).copy_from_slice(&frame);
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
    let mut setup = Setup::start(2048)?;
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
