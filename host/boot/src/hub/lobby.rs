//! Where callers over TCP wait until they have shown the job's key.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::epoll::{self, EventFlags};
use rustix::net::{SendFlags, send};

use super::{Hub, Standing, forget, token};
use crate::channel::Channel;
use crate::message::MAX_CALL;
use crate::ticket::{Caller, PASS_BYTES, Ticket, watch_over};
use crate::{MAX_RANKS, host};

/// In place of a member's number.
pub(super) const LOBBY: u32 = u32::MAX;
/// Beyond a caller for each member at each address, so many may wait. Then the earliest has to go.
const STRANGERS: usize = 32;
const RETRY_ACCEPT: Duration = Duration::from_millis(5);
/// With more, a ticket would not fit one of PMI's values.
pub(crate) const MOST_ADDRESSES: usize = 16;

pub(super) struct Lobby {
    listener: TcpListener,
    ticket: Ticket,
    /// Each with as much of its pass as has come.
    waiting: VecDeque<(TcpStream, Vec<u8>)>,
    keepers: Vec<(u32, OwnedFd)>,
}

impl Hub {
    /// Lets members in over TCP too: from loopback alone, unless some are `elsewhere`.
    pub fn open_lobby(&mut self, elsewhere: bool) -> io::Result<Ticket> {
        let (settings, mut own) = (self.plan.settings(), host::addresses());
        own.retain(|(it, _)| elsewhere && !it.address.is_loopback());
        // A login node may not be on the network that the ranks are to use.
        if let Some(interface) = settings.interface.as_ref().filter(|it| it.find().is_ok()) {
            own.retain(|it| interface.has(it));
        }
        let mut own = Vec::from_iter(own.iter().map(|it| it.0.address).take(MOST_ADDRESSES));
        own.extend(own.is_empty().then_some(Ipv4Addr::LOCALHOST));
        let bound = if let [only] = own[..] { only } else { Ipv4Addr::UNSPECIFIED };
        let listener = TcpListener::bind((bound, 0))?;
        rustix::net::listen(&listener, 4 * MAX_RANKS as i32)?;
        listener.set_nonblocking(true)?;
        epoll::add(&self.epoll, &listener, token(LOBBY), EventFlags::IN)?;
        let port = listener.local_addr()?.port();
        let ticket = Ticket {
            addresses: own.into_iter().map(|address| SocketAddrV4::new(address, port)).collect(),
            host: host::host_name(),
            name: self.facts.name,
            key: self.facts.key,
            patience: settings.node_timeout,
        };
        self.facts.needs_survey = true;
        let (waiting, keepers) = Default::default();
        self.lobby = Some(Lobby { listener, ticket: ticket.clone(), waiting, keepers });
        Ok(ticket)
    }

    /// The lines of the keepers that have called since the last time, each with its host.
    pub fn take_keepers(&mut self) -> Vec<(u32, OwnedFd)> {
        self.lobby.as_mut().map(|lobby| std::mem::take(&mut lobby.keepers)).unwrap_or_default()
    }

    pub(super) fn attend_lobby(&mut self) {
        let Some(mut lobby) = self.lobby.take() else { return };
        for (mut stream, mut pass) in std::mem::take(&mut lobby.waiting) {
            let read = (&mut stream).take((PASS_BYTES - pass.len()) as u64).read_to_end(&mut pass);
            if read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                lobby.waiting.push_back((stream, pass));
                continue;
            }
            forget(&self.epoll, Some(&stream));
            if let Some(caller) = pass.try_into().ok().and_then(|pass| lobby.ticket.check(pass)) {
                let _ = self.admit(&mut lobby, stream.into(), caller);
            }
        }
        let room = self.seats.len() * lobby.ticket.addresses.len() + STRANGERS;
        let accept = || match lobby.listener.accept() {
            Err(error) if error.kind() != ErrorKind::WouldBlock => {
                // With no descriptor to spare the call stays queued, and the hub would spin on it.
                std::thread::sleep(RETRY_ACCEPT);
                None
            }
            call => call.ok(),
        };
        for (stream, _) in std::iter::from_fn(accept).take(STRANGERS) {
            let greeted = stream.set_nonblocking(true).and_then(|()| {
                send(&stream, &lobby.ticket.greeting(), SendFlags::NOSIGNAL)?;
                Ok(epoll::add(&self.epoll, &stream, token(LOBBY), EventFlags::IN)?)
            });
            lobby.waiting.extend(greeted.ok().map(|()| (stream, Vec::new())));
            if lobby.waiting.len() > room {
                forget(&self.epoll, lobby.waiting.pop_front().map(|it| it.0));
            }
        }
        self.lobby = Some(lobby);
    }

    fn admit(&mut self, lobby: &mut Lobby, socket: OwnedFd, caller: Caller) -> io::Result<()> {
        // A stopped member may leave a long reply unread, which the kernel would count as silence.
        watch_over(
            &socket,
            (!matches!(caller, Caller::Member(_))).then_some(lobby.ticket.patience),
        )?;
        send(&socket, &[1], SendFlags::NOSIGNAL)?;
        match caller {
            Caller::Keeper(host) => lobby.keepers.push((host, socket)),
            Caller::Hotline(member) => {
                let seat = self.seats.get_mut(member as usize);
                if let Some(seat) = seat.filter(|it| it.standing == Standing::Absent) {
                    epoll::add(&self.epoll, &socket, token(member), EventFlags::IN)?;
                    forget(&self.epoll, seat.hotline.replace(Channel::new(socket, MAX_CALL)));
                }
            }
            // One whose exit has been reported stays out.
            Caller::Member(member)
                if self.seats.get(member as usize).is_some_and(|it| !it.is_shut) =>
            {
                self.welcome(member, socket)?;
                self.watch(member).map_err(io::Error::other)?;
            }
            Caller::Member(_) => {}
        }
        Ok(())
    }
}
