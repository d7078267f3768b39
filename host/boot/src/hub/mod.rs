//! The launcher's side of the bootstrap.
//!
//! Nothing here blocks, and each member is given a bounded amount of work and memory, so one that
//! is stopped or writes garbage holds up only the exchanges that need it.

mod lobby;
mod losses;
mod round;
#[cfg(test)]
mod tests;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::retry_on_intr;

use crate::channel::{Broken, Channel, Frame};
use crate::message::{Facts, MAX_CALL, MAX_CONTRIBUTION, MAX_REQUEST, Reply, Request, release};
use crate::trace::Timeline;
use crate::{Door, Plan, Role, Scope, door};
pub(crate) use lobby::MOST_ADDRESSES;
use lobby::{LOBBY, Lobby};
use losses::Meetings;
use round::Round;

/// How far a member has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// It has not joined.
    #[default]
    Absent,
    /// It has joined and has not left.
    Joined,
    /// It has called [`Bootstrap::leave`](crate::Bootstrap::leave).
    Left,
    /// It has asked, with a [`Farewell`](crate::Farewell), that the job end with it.
    Ending,
}

/// What the hub could not put up with.
#[derive(Debug, thiserror::Error)]
pub enum HubError {
    /// A member broke the protocol and has been cut off. The others are still served.
    #[error("{0} wrote something to its bootstrap socket that is not a Hydrant message")]
    Garbage(Role),
    /// A system call failed.
    #[error("cannot serve the bootstrap sockets: {0}")]
    Io(io::Error),
}

impl From<rustix::io::Errno> for HubError {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Io(error.into())
    }
}

#[derive(Default)]
struct Seat {
    door: Option<OwnedFd>,
    channel: Option<Channel>,
    hotline: Option<Channel>,
    /// The program that joined, which may be below a wrapper. It is readable once that has ended.
    program: Option<OwnedFd>,
    standing: Standing,
    /// Nobody may take it any more.
    is_shut: bool,
    /// It has been taken for dead, or has departed.
    is_lost: bool,
    /// How many it has come to that are not full.
    meetings: u32,
    has_echoed: bool,
}

/// Welcomes a job's members and carries out their exchanges.
///
/// Call [`Hub::serve`] whenever its descriptor is readable.
pub struct Hub {
    plan: Plan,
    facts: Facts,
    epoll: OwnedFd,
    seats: Vec<Seat>,
    round: Round,
    meetings: Meetings,
    first_vanished: Option<u32>,
    dismissed: bool,
    lobby: Option<Lobby>,
    timeline: Option<Timeline>,
    /// Members that are to be killed, and are not on this host.
    condemned: Vec<u32>,
    /// No launcher of ours is there to end the job, so the members have to be told to.
    pub(crate) is_alone: bool,
}

impl Hub {
    /// Makes a hub, and a door for each member. Each member costs it four descriptors.
    pub fn new(plan: Plan) -> io::Result<(Self, Vec<Door>)> {
        let members = Vec::from_iter(0..plan.members());
        Self::with_doors(plan, &members)
    }

    /// The same with doors for these members alone. The others need the [lobby](Self::open_lobby).
    pub fn with_doors(plan: Plan, members: &[u32]) -> io::Result<(Self, Vec<Door>)> {
        let epoll = epoll::create(CreateFlags::CLOEXEC)?;
        let mut seats = Vec::from_iter((0..plan.members()).map(|_| Seat::default()));
        let mut doors = Vec::new();
        for &member in members {
            let (ours, theirs) = Door::new()?;
            epoll::add(&epoll, &ours, token(member), EventFlags::IN)?;
            seats[member as usize].door = Some(ours);
            doors.push(theirs);
        }
        let hub = Self {
            facts: Facts::new(&plan)?,
            round: Round::new(&plan),
            meetings: Meetings::default(),
            timeline: Timeline::create(&plan)?,
            plan,
            epoll,
            seats,
            first_vanished: None,
            dismissed: false,
            lobby: None,
            condemned: Vec::new(),
            is_alone: false,
        };
        Ok((hub, doors))
    }

    /// Does what can be done without waiting.
    pub fn serve(&mut self) -> Result<(), HubError> {
        let mut events = Vec::with_capacity(4 * self.seats.len());
        let now = Timespec::default();
        retry_on_intr(|| epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&now)))?;
        let (mut outcome, mut has_callers) = (Ok(()), false);
        for event in events {
            match event.data.u64() as u32 {
                LOBBY => has_callers = true,
                member => outcome = outcome.and(self.attend(member)),
            }
        }
        if has_callers {
            self.attend_lobby();
        }
        outcome.and(self.settle())
    }

    /// Notes that a member's process has ended, and fails the exchanges that need it.
    pub fn exited(&mut self, member: u32) -> Result<Standing, HubError> {
        // Its last words may still be unread.
        let outcome = self.attend(member);
        // Others take over a dead rank's rings, so a program that outlives its wrapper ends first.
        let Seat { program, door, channel, .. } = &self.seats[member as usize];
        if self.goes_on() && (program.is_some() || door.is_none() && channel.is_some()) {
            self.kill(member);
        } else {
            self.cut_off(member);
            self.mourn(member);
        }
        outcome.and(self.settle())?;
        Ok(self.seats[member as usize].standing)
    }

    /// Notes that a member's keeper is lost, so that nothing more will be heard of it.
    pub fn abandon(&mut self, member: u32) -> Result<(), HubError> {
        if self.seats[member as usize].program.is_none() {
            self.cut_off(member);
            self.mourn(member);
        }
        self.settle()
    }

    /// How far `member` has come, and whether it still has its line.
    pub(crate) fn status(&self, member: u32) -> (Standing, bool) {
        let seat = &self.seats[member as usize];
        (seat.standing, seat.channel.is_some())
    }

    /// The first member that joined and then closed its socket without leaving. If others fail
    /// soon after, it is the likely cause, even though its own exit may be reported later.
    pub fn first_vanished(&self) -> Option<u32> {
        self.first_vanished
    }

    /// Tells the engines to stop, including any that have yet to join.
    pub fn dismiss_engines(&mut self) {
        self.dismissed = true;
        for member in self.plan.ranks()..self.plan.members() {
            self.hang_up(member);
        }
    }

    fn attend(&mut self, member: u32) -> Result<(), HubError> {
        // Asked first, so that its last words are read after. A child of its may hold its socket.
        let has_ended = self.has_ended(member);
        if self.answer_door(member).and(self.take_calls(member)).and(self.listen(member)).is_err() {
            self.cut_off(member);
            return Err(HubError::Garbage(self.plan.role(member)));
        }
        if has_ended && self.seats[member as usize].channel.is_some() {
            self.vanish(member);
            self.hang_up(member);
        }
        self.watch(member)
    }

    fn vanish(&mut self, member: u32) {
        self.first_vanished.get_or_insert(member);
        self.mourn(member);
    }

    fn answer_door(&mut self, member: u32) -> Result<(), Broken> {
        let seat = &mut self.seats[member as usize];
        let (socket, hotline) = match seat.door.as_ref().map(|door| door::answer(door.as_fd())) {
            None | Some(Ok(None)) => return Ok(()),
            Some(Ok(Some(sockets))) => sockets,
            Some(Err(Broken::Closed)) => {
                forget(&self.epoll, seat.door.take());
                return Ok(());
            }
            Some(Err(broken)) => return Err(broken),
        };
        if seat.standing == Standing::Absent {
            seat.hotline = hotline.map(|socket| Channel::new(socket, MAX_CALL));
            seat.program = losses::program_behind(socket.as_fd());
            let hotline = seat.hotline.iter().map(AsFd::as_fd);
            for fd in hotline.chain(seat.program.as_ref().map(AsFd::as_fd)) {
                epoll::add(&self.epoll, fd, token(member), EventFlags::IN)
                    .map_err(|_| Broken::Malformed)?;
            }
        }
        self.welcome(member, socket).map_err(|_| Broken::Malformed)
    }

    fn welcome(&mut self, member: u32, socket: OwnedFd) -> io::Result<()> {
        let (seat, mut channel) =
            (&mut self.seats[member as usize], Channel::new(socket, MAX_REQUEST));
        if seat.standing != Standing::Absent {
            channel.send(Frame::new(&Reply::AlreadyJoined));
            return Ok(());
        }
        epoll::add(&self.epoll, &channel, token(member), EventFlags::IN)?;
        channel.send(Frame::new(&Reply::Welcome {
            release: release(),
            member,
            hosts: self.plan.hosts().clone(),
            settings: self.plan.settings().clone().into(),
            facts: self.facts,
        }));
        seat.channel = Some(channel);
        seat.standing = Standing::Joined;
        if self.dismissed {
            self.hang_up(member);
        }
        Ok(())
    }

    /// Ends after two messages at most, as a second offer before the answer is an error.
    fn listen(&mut self, member: u32) -> Result<(), Broken> {
        let seat = &mut self.seats[member as usize];
        let Some(channel) = &mut seat.channel else {
            return Ok(());
        };
        channel.flush();
        loop {
            match channel.receive() {
                Ok(None) => return Ok(()),
                Ok(Some(Request::Begin(offer))) => {
                    let in_turn = !self.round.has_offer(member) && channel.is_flushed();
                    let in_scope = offer.scope == Scope::Members || member < self.plan.ranks();
                    if !in_turn || !in_scope || offer.bytes.len() > MAX_CONTRIBUTION {
                        return Err(Broken::Malformed);
                    }
                    self.round.offer(member, offer);
                }
                Ok(Some(Request::Leave)) => {
                    seat.standing = Standing::Left;
                    break;
                }
                Ok(Some(Request::Depart)) if member < self.plan.ranks() => {
                    seat.standing = Standing::Left;
                    self.announce_loss(member);
                    break;
                }
                Ok(Some(Request::Depart)) => return Err(Broken::Malformed),
                Ok(Some(Request::End)) => {
                    seat.standing = Standing::Ending;
                    if self.is_alone {
                        self.end_others(member, 0);
                    }
                    break;
                }
                Err(Broken::Closed | Broken::Silent) => {
                    self.vanish(member);
                    break;
                }
                Err(broken) => return Err(broken),
            }
        }
        self.hang_up(member);
        Ok(())
    }

    fn settle(&mut self) -> Result<(), HubError> {
        for (members, reply) in self.round.settle(&self.plan) {
            let frame = Frame::new(&reply);
            for member in members {
                if let Some(channel) = &mut self.seats[member as usize].channel {
                    channel.send(frame.clone());
                }
                self.watch(member)?;
            }
        }
        Ok(())
    }

    fn watch(&self, member: u32) -> Result<(), HubError> {
        if let Some(channel) = &self.seats[member as usize].channel {
            epoll::modify(&self.epoll, channel, token(member), interest(channel))?;
        }
        Ok(())
    }

    /// The door stays open, so that a later program of the same rank can be told why it is refused.
    fn hang_up(&mut self, member: u32) {
        forget(&self.epoll, self.seats[member as usize].channel.take());
        forget(&self.epoll, self.seats[member as usize].hotline.take());
        forget(&self.epoll, self.seats[member as usize].program.take());
        self.round.retire(member);
    }

    fn cut_off(&mut self, member: u32) {
        self.seats[member as usize].is_shut = true;
        forget(&self.epoll, self.seats[member as usize].door.take());
        self.hang_up(member);
    }
}

impl AsFd for Hub {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

/// Asks to hear about room in a socket only while there is something to send.
fn interest(channel: &Channel) -> EventFlags {
    if channel.is_flushed() { EventFlags::IN } else { EventFlags::IN | EventFlags::OUT }
}

fn token(member: u32) -> EventData {
    EventData::new_u64(member.into())
}

/// Closing is not enough: epoll goes on watching a socket while any process has a copy of it.
fn forget(epoll: &OwnedFd, socket: Option<impl AsFd>) {
    if let Some(socket) = socket {
        // This can fail only for a socket that is not being watched.
        let _ = epoll::delete(epoll, socket);
    }
}
