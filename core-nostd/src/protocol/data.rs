//! Frames of the data lane, which go straight to memory, and what a sender does with a refusal.

use super::Core;
use super::acknowledge::Refusal;
use super::receive::Rejected;
use crate::table::{Id, NONE};
use crate::wire::{BARRIER, FAILED, Lane, PIECE, PUT, REACH, RESULT, Record, VOID};
use crate::{Fault, Memory, Rank};

impl Core<'_> {
    /// Applies all of a frame or none of it, so that nothing is applied twice.
    #[inline]
    pub(super) fn apply_data(
        &mut self,
        peer: Rank,
        sequence: u32,
        body: &[u8],
        memory: &mut impl Memory,
    ) -> Result<(), Rejected> {
        let mut bytes = body;
        while !bytes.is_empty() {
            let (record, data, rest) = Record::split(bytes).ok_or(Rejected::Malformed)?;
            let position = (body.len() - bytes.len()) as u16;
            bytes = rest;
            let reach = match record.kind {
                PUT => data.len() as u64,
                PIECE => {
                    let (reach, data) = data.split_first_chunk().ok_or(Rejected::Malformed)?;
                    u64::from_le_bytes(*reach).max(data.len() as u64)
                }
                VOID | RESULT | FAILED | BARRIER => continue,
                _ => return Err(Rejected::Malformed),
            };
            if let Err(fault) = record.address().public().and_then(|to| memory.check(to, reach)) {
                self.refusal = Some(Refusal { peer, sequence, position, fault });
                return Err(Rejected::Refused);
            }
        }
        let mut bytes = body;
        while let Some((record, data, rest)) = Record::split(bytes) {
            bytes = rest;
            match record.kind {
                PUT => memory.write(record.address(), data).map_err(|_| Rejected::Refused)?,
                PIECE => {
                    let data = data.get(REACH..).unwrap_or_default();
                    memory.write(record.address(), data).map_err(|_| Rejected::Refused)?;
                }
                RESULT | FAILED => self.on_result(peer, record, data, memory),
                BARRIER => self.barrier.on_step(record.segment),
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails the put that `peer` refused, and sends its frame again without it.
    ///
    /// The refuser thus keeps nothing: if its refusal is lost, the frame's repeat draws another.
    #[cold]
    pub(super) fn on_refusal(&mut self, refusal: Refusal) {
        let Refusal { peer, sequence, position, fault } = refusal;
        let Some(flight) = self.find_flight(peer, Lane::Data, sequence) else { return };
        let work = self.flights[flight].work;
        let buffer = self.works[work].buffer;
        if buffer == NONE {
            self.fail_transfer(work, fault);
        } else if !self.void_put(buffer, position.into(), fault) {
            return;
        }
        self.mark_lost(peer, Lane::Data, flight);
    }

    pub(super) fn fail_transfer(&mut self, work: Id, fault: Fault) {
        self.works[work].transfer.fault.get_or_insert(fault);
    }

    fn void_put(&mut self, buffer: Id, position: usize, fault: Fault) -> bool {
        let buffer = &mut self.buffers[buffer];
        let mut at = 0;
        while let Some((record, _, rest)) = Record::split(&buffer.bytes[at..buffer.len]) {
            if at == position && record.kind == PUT {
                self.tallies.fail(record.tag.get(), fault);
                Record { kind: VOID, ..*record }.emit(&mut buffer.bytes[at..]);
                return true;
            }
            at = buffer.len - rest.len();
        }
        false
    }
}
