//! Checked access to a mapping that, unlike a job's, is given back.

use hydrant_core::shared::{Board, Offer, Region};
use hydrant_core::{Atomic, Fault};

use crate::{Mapping, raw};

pub(super) struct View(Mapping);

impl View {
    pub fn new(mapping: Mapping) -> Self {
        Self(mapping)
    }

    pub fn offer(&self) -> Offer<'_> {
        Offer(&self.region().words()[0])
    }

    pub fn board(&self) -> Board<'_> {
        Board::new(self.region())
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), Fault> {
        let from = self.find(offset, into.len())?;
        // SAFETY: the range is inside the mapping.
        unsafe { raw::copy(from, into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<(), Fault> {
        let to = self.find(offset, from.len())?;
        // SAFETY: the range is inside the mapping, which is writable.
        unsafe { raw::copy(from.as_ptr(), to, from.len()) };
        Ok(())
    }

    pub fn atomic(&self, offset: u64, op: Atomic) -> Result<u64, Fault> {
        // SAFETY: the word is inside the mapping.
        unsafe { raw::atomic(self.find(offset, op.width())?, op) }
    }

    fn find(&self, offset: u64, len: usize) -> Result<*mut u8, Fault> {
        let extent = self.0.extent();
        let end = offset.checked_add(len as u64).filter(|&end| end <= extent.len);
        end.map(|_| extent.at(offset)).ok_or(Fault::OutOfBounds)
    }

    fn region(&self) -> Region<'_> {
        let extent = self.0.extent();
        // SAFETY: a mapping starts on a page, and this one lasts as long as it is borrowed.
        unsafe { Region::new(extent.at(0), extent.len as usize) }
    }
}
