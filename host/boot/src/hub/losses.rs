//! Telling members of ranks that have died or left, and answering their calls.
//!
//! All hear the same news in the same order, which is how survivors come to agree.

use std::collections::HashMap;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::epoll;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};

use super::{Hub, Standing, forget, interest, token};
use crate::channel::{Broken, Frame};
use crate::message::{Call, News, Notice};
use crate::{OnFailure, Role};

/// The most meetings that one member waits at, which is more than it can have teams.
const MOST_MEETINGS: u32 = 1 << 16;
/// The most calls that are taken from a member before the others have a turn.
const BURST: usize = 64;

/// By id, who has come to each meeting that is not yet full, and whether all of those are able.
#[derive(Default)]
pub(super) struct Meetings(HashMap<u64, (Vec<u32>, bool)>);

/// The process that made `socket`, unless that is this one.
pub(super) fn program_behind(socket: BorrowedFd) -> Option<OwnedFd> {
    let pid = Some(socket_peercred(socket).ok()?.pid).filter(|&pid| pid != getpid())?;
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

impl Hub {
    pub(super) fn goes_on(&self) -> bool {
        self.plan.settings().on_failure == OnFailure::Continue && !self.dismissed
    }

    pub(super) fn has_ended(&self, member: u32) -> bool {
        self.seats[member as usize].program.as_ref().is_some_and(|program| {
            poll(&mut [PollFd::new(program, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        })
    }

    /// A member's process has let go of its socket, or has exited, without leaving.
    pub(super) fn mourn(&mut self, member: u32) {
        let (goes_on, seat) = (self.goes_on(), &mut self.seats[member as usize]);
        let is_death = goes_on && matches!(seat.standing, Standing::Absent | Standing::Joined);
        if !is_death || std::mem::replace(&mut seat.is_lost, true) {
            return;
        }
        match self.plan.role(member) {
            Role::Rank(rank) => self.announce_loss(rank),
            Role::Engine(engine) => {
                for rank in self.plan.ranks_of_engine(engine) {
                    if self.seats[rank as usize].is_lost {
                        self.announce_loss(rank);
                    }
                    self.kill(rank);
                }
            }
        }
    }

    pub(super) fn announce_loss(&mut self, rank: u32) {
        self.seats[rank as usize].is_lost = true;
        self.round.lose(rank);
        // Such a meeting is never full, so none of its members takes it to be.
        self.meetings.0.values_mut().for_each(|(members, _)| members.retain(|&it| it != rank));
        let has_left = self.seats[rank as usize].standing == Standing::Left;
        let core_is_gone = self.seats[self.plan.member_serving(rank) as usize].is_lost;
        let frame = Frame::new(&Notice::News(News::Lost { rank, has_left, core_is_gone }));
        (0..self.plan.members()).for_each(|member| self.tell(member, &frame));
    }

    pub(super) fn kill(&mut self, member: u32) {
        let seat = &self.seats[member as usize];
        if let Some(program) = &seat.program {
            let _ = pidfd_send_signal(program, Signal::KILL);
        } else if seat.door.is_none() && seat.channel.is_some() {
            self.condemned.push(member);
            self.tell(member, &Frame::new(&Notice::Die));
        }
    }

    /// The members that their keepers are to kill. Each has also been told to kill itself, which
    /// one that is stopped cannot.
    pub fn take_condemned(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.condemned)
    }

    /// Has every rank but `member` exit with `status`.
    pub(crate) fn end_others(&mut self, member: u32, status: u8) {
        let frame = Frame::new(&Notice::Exit(status));
        // Rank 0 takes the hub with it.
        (0..self.plan.ranks())
            .rev()
            .filter(|&it| it != member)
            .for_each(|it| self.tell(it, &frame));
    }

    fn tell(&mut self, member: u32, frame: &Frame) {
        if let Some(hotline) = &mut self.seats[member as usize].hotline {
            hotline.send(frame.clone());
        }
        self.watch_hotline(member);
    }

    fn watch_hotline(&self, member: u32) {
        if let Some(hotline) = &self.seats[member as usize].hotline {
            // This can fail only for a socket that is not being watched.
            let _ = epoll::modify(&self.epoll, hotline, token(member), interest(hotline));
        }
    }

    pub(super) fn take_calls(&mut self, member: u32) -> Result<(), Broken> {
        for _ in 0..BURST {
            let seat = &mut self.seats[member as usize];
            let Some(hotline) = &mut seat.hotline else { break };
            hotline.flush();
            match hotline.receive() {
                Ok(None) => break,
                Ok(Some(Call::Kill(rank))) if rank < self.plan.ranks() => self.kill(rank),
                Ok(Some(Call::Meet { id, size, is_able })) if seat.meetings < MOST_MEETINGS => {
                    self.meet(member, id, size, is_able);
                }
                Ok(Some(Call::Trace(marks))) => {
                    self.timeline.as_mut().ok_or(Broken::Malformed)?.add(member, &marks);
                }
                // Answers that are never read must not pile up.
                Ok(Some(Call::Echo)) if !std::mem::replace(&mut seat.has_echoed, true) => {
                    self.tell(member, &Frame::new(&Notice::News(News::Echo)));
                }
                Err(Broken::Closed) => forget(&self.epoll, seat.hotline.take()),
                Err(Broken::Silent) => {
                    self.kill(member);
                    self.vanish(member);
                    self.hang_up(member);
                }
                _ => return Err(Broken::Malformed),
            }
        }
        self.watch_hotline(member);
        Ok(())
    }

    fn meet(&mut self, member: u32, id: u64, size: u32, is_able: bool) {
        self.seats[member as usize].meetings += 1;
        let (members, all_are_able) = self.meetings.0.entry(id).or_insert((Vec::new(), true));
        members.push(member);
        *all_are_able &= is_able;
        if members.len() >= size as usize
            && let Some((members, all_are_able)) = self.meetings.0.remove(&id)
        {
            let frame = Frame::new(&Notice::News(News::Met { id, all_are_able }));
            for member in members {
                self.seats[member as usize].meetings -= 1;
                self.tell(member, &frame);
            }
        }
    }
}
