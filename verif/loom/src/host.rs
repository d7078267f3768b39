//! What a scenario's program can do.

use hydrant_core::handler::{Handler, Native, REPLY_HEAD};
use hydrant_core::message::MAX_ARGS;
use hydrant_core::shared::Board;
use hydrant_core::shared::command::Command;
use hydrant_core::{Address, Fault, Operation, Rank};

use crate::Scenario;
use crate::cells::Cells;
use crate::engine::Port;
use crate::model::Plain;

/// One rank's program. Offsets are bytes into a rank's one segment.
///
/// What it starts goes to the engine by its next wait. A rank that ends waits for all that it has
/// started, and fails the scenario if that gives a fault.
pub struct Host<'a, 'b> {
    pub(crate) port: &'a mut Port<'b>,
    pub(crate) cells: Cells<'a>,
    pub(crate) natives: &'a [Native],
}

fn at(offset: usize) -> Address {
    Address { offset: offset as u64, ..Address::default() }
}

#[track_caller]
fn check_size(len: usize) {
    assert!(len <= Scenario::MOST_BYTES, "{len} bytes are more than one operation can move");
}

fn copy(cells: &[Plain<u8>]) -> Vec<u8> {
    cells.iter().map(Plain::get).collect()
}

impl<'b> Host<'_, 'b> {
    /// Which rank it is.
    pub fn rank(&self) -> Rank {
        self.port.rank()
    }

    /// Loads from its own segment. The scenario fails if that races with a write.
    pub fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        copy(&self.cells.segment[offset..][..len])
    }

    /// Stores to its own segment. The scenario fails if that races with any access.
    pub fn write(&self, offset: usize, data: &[u8]) {
        let cells = &self.cells.segment[offset..][..data.len()];
        cells.iter().zip(data).for_each(|(cell, &byte)| cell.set(byte));
    }

    /// Starts a put of a copy of `data`.
    pub fn put(&mut self, rank: Rank, offset: usize, data: &[u8]) {
        check_size(data.len());
        self.start(rank, Operation::PutCopy { to: at(offset), data });
    }

    /// Starts setting one of `rank`'s notifications, after every put that was started to it.
    pub fn notify(&mut self, rank: Rank, slot: u32, value: u32) {
        self.start(rank, Operation::Notify { slot, value, guard: at(0) });
    }

    /// Waits for all that it has started, and gives the last fault.
    pub fn wait(&mut self) -> Result<(), Fault> {
        self.port.finish()
    }

    /// Waits until one of its own notifications is set, clears that and gives its value.
    pub fn take_notice(&mut self, slot: u32) -> u32 {
        let board = Board::new(self.cells.board);
        self.port.wait_until(|_| board.first_set(slot..slot + 1).is_some());
        board.reset(slot)
    }

    /// Gets `len` bytes. It ends with a [`wait`](Self::wait).
    pub fn get(&mut self, rank: Rank, offset: usize, len: usize) -> Result<Vec<u8>, Fault> {
        check_size(len);
        let into = Address::private(0);
        self.start(rank, Operation::Get { from: at(offset), into, len: len as u64 });
        self.wait().map(|()| copy(&self.cells.private[..len]))
    }

    /// Runs a handler at `rank` and gives its reply. It ends with a [`wait`](Self::wait).
    pub fn call<H: Handler>(
        &mut self,
        rank: Rank,
        args: &[u32],
        payload: &[u8],
    ) -> Result<Vec<u8>, Fault> {
        check_size(payload.len());
        assert!(args.len() <= MAX_ARGS, "a call has at most {MAX_ARGS} arguments");
        let known = self.natives.iter().position(|it| it.id == Native::of::<H>().id);
        let handler = known.ok_or(Fault::NoHandler)? as u8;
        let reply = Some((Address::private(0), Scenario::MOST_BYTES as u32));
        self.start(rank, Operation::Call { handler, args, payload, reply });
        self.wait()?;
        let len = u32::from_le_bytes(std::array::from_fn(|index| self.cells.private[index].get()));
        Ok(copy(&self.cells.private[REPLY_HEAD..][..len as usize]))
    }

    /// Its endpoint, for any other command, and for messages and collectives.
    pub fn port(&mut self) -> &mut Port<'b> {
        self.port
    }

    fn start(&mut self, rank: Rank, operation: Operation) {
        self.port.command(rank, Command::Post(operation));
    }
}
