//! A small job of your own, under every schedule.

use hydrant_core::Address;
use hydrant_core::handler::{Grant, Handler, Licence, Native, REPLY_HEAD};
use hydrant_core::shared::command::Command;
use hydrant_core::shared::{Board, EndpointShape};
use zerocopy::IntoBytes;

use crate::cells::{CellWindow, Cells};
use crate::engine::{CONFIG, Engine};
use crate::model::{Plain, explore};
use crate::{Arena, Host};

/// The most accesses in one call to a handler.
const BUDGET: u32 = 1000;

/// Ranks whose programs are threads, and one more thread that is their engine.
///
/// Endpoints, bells, boards and the engine's services are the code that ships. Each rank has one
/// segment of zeroes, in loom's cells. The network has no faults: the simulator has those.
#[must_use = "it does nothing until it is run"]
pub struct Scenario {
    ranks: usize,
    bytes: usize,
    preemptions: Option<usize>,
    natives: Vec<Native>,
}

impl Scenario {
    /// How many notifications each rank has.
    pub const NOTICES: u32 = 4;
    /// The most bytes in a put, a get, a call's payload and its reply.
    pub const MOST_BYTES: usize = CONFIG.limits.payload as usize;

    /// One to four `ranks`, each with a segment of so many `bytes`.
    pub fn new(ranks: usize, bytes: usize) -> Self {
        assert!((1..loom::MAX_THREADS).contains(&ranks), "a scenario has one to four ranks");
        Self { ranks, bytes, preemptions: Some(1), natives: Vec::new() }
    }

    /// How often a schedule may interrupt a thread that could go on, or `None` for no limit.
    ///
    /// It is 1 unless set, and each one more takes ten to a hundred times as long.
    pub fn preemptions(self, preemptions: Option<usize>) -> Self {
        Self { preemptions, ..self }
    }

    /// Installs `H` on every rank. It is granted the segment, as number 0, and every notification.
    pub fn handler<H: Handler>(mut self) -> Self {
        self.natives.push(Native::of::<H>());
        self
    }

    /// Runs `program` on every rank, once for each schedule, and prints how many there were.
    ///
    /// # Panics
    ///
    /// If in any of them `program` or a handler panics, two threads race for a byte of a segment,
    /// or a rank waits for ever.
    pub fn run(self, program: impl Fn(&mut Host) + Send + Sync + 'static) {
        let licences: Vec<_> = self.natives.iter().map(|native| self.licence(native)).collect();
        explore(self.preemptions, move || {
            let install = |(number, licence)| Command::Install(number, Licence::as_bytes(licence));
            self.run_once(&(0..).zip(&licences).map(install).collect::<Vec<_>>(), &program);
        });
    }

    fn licence(&self, native: &Native) -> Licence {
        let (native, notices) = (native.id, [0, Self::NOTICES]);
        let mut licence = Licence { native, budget: BUDGET, notices, ..Licence::default() };
        licence.grants[0] = Grant::new(Address::default(), self.bytes as u64, true);
        licence
    }

    fn run_once(&self, setup: &[Command], program: &impl Fn(&mut Host)) {
        let zeroes = |len| (0..len).map(|_| Plain::default()).collect::<Vec<_>>();
        let memory = |_| (zeroes(self.bytes), zeroes(REPLY_HEAD + Self::MOST_BYTES));
        let memories: Vec<_> = (0..self.ranks).map(memory).collect();
        let mut arenas: Vec<_> = memories.iter().map(|_| Arena::default()).collect();
        let cells: Vec<_> = (memories.iter().zip(&mut arenas))
            .map(|((segment, private), arena)| {
                let board = arena.region(Board::bytes(Self::NOTICES as usize));
                Cells { segment, private, board }
            })
            .collect();
        let windows =
            cells.iter().map(|&cells| CellWindow { cells, generation: Some(0) }).collect();
        // Every word of a ring slows loom down, and only licences and calls need the larger ones.
        let capacity = if setup.is_empty() { 256 } else { 512 };
        let shape = EndpointShape { capacity, tags: 4, staging: 0 };
        Engine { config: CONFIG, shape, windows, natives: &self.natives, setup }.serve(|port| {
            let mut host =
                Host { cells: cells[port.rank() as usize], port, natives: &self.natives };
            program(&mut host);
            host.wait().expect("an operation that nobody waited for has failed");
        });
    }
}
