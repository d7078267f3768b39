//! What every trial is given, and how ranks keep in step without Hydrant's help.

use std::collections::HashMap;
use std::net::UdpSocket;
use std::rc::Rc;
use std::time::Instant;

use hydrant::offload::Offloaded;
use hydrant::{Job, Segment};
use hydrant_dpdk_sys::Ports;
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use super::board::{Board, Seat};
use super::link::Handlers;
use super::pattern::Pattern;
use super::{WORDS, crew};
use crate::{Result, cores};

pub struct Context {
    pub job: Job,
    pub board: &'static Board,
    pub segment: Segment<u64>,
    pub handlers: Handlers,
    /// How many trials have begun.
    pub turn: u64,
    /// What lies behind this turn's cost: an overlap's times, or hits and moves.
    pub details: Vec<f64>,
    /// The floors' links, opened when first needed.
    pub socket: Option<Rc<UdpSocket>>,
    pub memif: Option<Ports>,
    /// The source of large puts, likewise.
    source: Vec<u64>,
    /// And paged memory, and each trial's offloaded handler.
    pub paged: Option<Segment<u64>>,
    pub offloaded: HashMap<&'static str, Offloaded>,
}

impl Context {
    pub fn join() -> Result<Self> {
        let job = Job::join()?;
        let board = Board::share(&job)?;
        let (segment, handlers) = (job.attach(WORDS)?, Handlers::register(&job)?);
        let context = Self {
            job,
            board,
            segment,
            handlers,
            turn: 0,
            details: Vec::new(),
            socket: None,
            memif: None,
            source: Vec::new(),
            paged: None,
            offloaded: HashMap::new(),
        };
        context.own().pid.set(std::process::id().into());
        Ok(context)
    }

    /// The launcher pins nothing when an engine makes three processes on two cores.
    pub fn pin_pair(&self, cpus: &[usize]) -> Result<()> {
        if let (0, 2, &[first, second]) = (self.job.rank(), self.job.ranks(), cpus) {
            cores::pin(None, &[first])?;
            crew::others()?.into_iter().try_for_each(|pid| cores::pin_process(pid, &[second]))?;
        }
        Ok(())
    }

    pub fn leads(&self) -> bool {
        self.job.rank() == 0
    }

    pub fn seats(&self) -> &'static [Seat] {
        &self.board.seats[..self.job.ranks() as usize]
    }

    pub fn own(&self) -> &'static Seat {
        &self.seats()[self.job.rank() as usize]
    }

    /// The other rank of a pair.
    pub fn partner(&self) -> &'static Seat {
        &self.seats()[usize::from(self.leads())]
    }

    pub fn partner_pid(&self) -> Result<Pid> {
        Ok(Pid::from_raw(self.partner().pid.get() as i32).ok_or("the other rank has no pid")?)
    }

    /// The size in this turn's order, in words: `usual` if it has none, and never over `most`.
    pub fn words(&self, usual: usize, most: usize) -> Result<usize> {
        let (bytes, word) = (self.board.size.get() as usize, size_of::<u64>());
        if !bytes.is_multiple_of(word) || bytes / word > most {
            return Err(format!("the size is a multiple of {word}, up to {}", most * word).into());
        }
        Ok(if bytes == 0 { usual } else { bytes / word })
    }

    /// Data that no earlier trial has left lying about.
    pub fn pattern(&self) -> Pattern {
        Pattern::of_turn(self.turn)
    }

    /// Fills the source of large puts with this turn's pattern.
    pub fn fill_source(&mut self) {
        let pattern = self.pattern();
        self.source.clear();
        self.source.extend((0..WORDS as u64).map(|index| pattern.word(index)));
    }

    pub fn source(&self) -> &[u64] {
        &self.source
    }

    /// Says that this rank has come, and gives the test of whether all that live have.
    fn arrive(&self) -> impl Fn() -> bool {
        let (meeting, seats) = (self.own().meetings.get() + 1, self.seats());
        self.own().meetings.set(meeting);
        move || {
            (0..)
                .zip(seats)
                .all(|(rank, seat)| seat.meetings.get() >= meeting || self.job.is_dead(rank))
        }
    }

    /// Waits for every rank, in the library as an application would. It may sleep.
    pub fn gather(&self) -> Result<()> {
        Ok(self.job.wait_until(self.arrive())?)
    }

    /// Waits for every rank without sleeping, so that all leave together.
    pub fn meet(&self) -> Result<()> {
        let all_here = self.arrive();
        while !all_here() {
            self.job.poll()?;
            std::thread::yield_now();
        }
        Ok(())
    }

    /// Times `work` on every rank, from a common start.
    pub fn time_all(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        self.meet()?;
        timed(work)
    }

    /// Times `work` on rank 0, while the others serve it.
    pub fn time_leader(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let seconds = self.time_all(|| if self.leads() { work() } else { Ok(()) })?;
        self.gather()?;
        Ok(seconds)
    }
}

pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok(began.elapsed().as_secs_f64())
}

/// The CPU time of `work`, in the kernel too.
pub fn cpu_timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = clock_gettime(ClockId::ThreadCPUTime);
    work()?;
    let spent = clock_gettime(ClockId::ThreadCPUTime) - began;
    Ok(spent.tv_sec as f64 + spent.tv_nsec as f64 * 1e-9)
}
