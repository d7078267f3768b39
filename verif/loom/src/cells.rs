//! A rank's memory in loom's cells, as its host and its engine see it.

use hydrant_core::shared::{AtomicWord, Board, Listing, Region};
use hydrant_core::{Address, Atomic, Fault, Memory, Window};

use crate::model::Plain;

/// Segment 0, the place where results land, and a real board.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub segment: &'a [Plain<u8>],
    pub private: &'a [Plain<u8>],
    pub board: Region<'a>,
}

/// The engine's view, from which the host can take the segment away.
pub(crate) struct CellWindow<'a> {
    pub cells: Cells<'a>,
    /// That of the segment, while it exists.
    pub generation: Option<u16>,
}

impl CellWindow<'_> {
    fn range(&self, at: Address, len: usize) -> Result<&[Plain<u8>], Fault> {
        let cells = match at.segment {
            0 if self.generation == Some(at.generation) => self.cells.segment,
            Address::PRIVATE => self.cells.private,
            _ => return Err(Fault::NoSegment),
        };
        at.within(len as u64, cells.len() as u64).map(|()| &cells[at.offset as usize..][..len])
    }
}

impl Memory for CellWindow<'_> {
    fn check(&self, at: Address, len: u64) -> Result<(), Fault> {
        match at.segment {
            Address::BOARD => at.within(len, self.cells.board.size() as u64),
            _ => self.range(at, len as usize).map(drop),
        }
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.range(at, into.len())?.iter().zip(into).for_each(|(cell, byte)| *byte = cell.get());
        Ok(())
    }

    fn write(&mut self, at: Address, from: &[u8]) -> Result<(), Fault> {
        self.range(at, from.len())?.iter().zip(from).for_each(|(cell, &byte)| cell.set(byte));
        Ok(())
    }

    /// Only the engine does atomics on a segment, so there they are a read and a write.
    fn atomic(&mut self, at: Address, op: Atomic) -> Result<u64, Fault> {
        self.check_word(at, op.width())?;
        if at.segment == Address::BOARD {
            assert!(op.width() == 4 && at.offset >= Board::notice_address(0).offset);
            return Ok(self.cells.board.words()[at.offset as usize / 4].carry_out(op));
        }
        let mut bytes = [0; 8];
        self.read(at, &mut bytes[..op.width()])?;
        let (earlier, later) = (u64::from_le_bytes(bytes), op.apply(u64::from_le_bytes(bytes)));
        if later != earlier {
            self.write(at, &later.to_le_bytes()[..op.width()])?;
        }
        Ok(earlier)
    }
}

impl Window for CellWindow<'_> {
    fn set_segment(&mut self, segment: u8, listing: Option<Listing>) -> Result<(), Fault> {
        if segment != 0 {
            return Err(Fault::NoSegment);
        }
        self.generation = listing.map(|it| it.generation);
        Ok(())
    }
}
