//! The calls that queue Active Messages.

use super::work::Buffer;
use super::{Core, Declined, Queued};
use crate::Rank;
use crate::message::{Class, Message};
use crate::wire::Lane;

impl<'a> Core<'a> {
    /// Whether the next reply to `peer`, of any size, will be queued.
    #[inline]
    pub fn can_reply(&self, peer: Rank) -> bool {
        self.can_send(peer, Class::Reply)
    }

    /// Whether the next message of `class` to `peer`, of any size, will be queued.
    #[inline]
    pub(crate) fn can_send(&self, peer: Rank, class: Class) -> bool {
        self.admits_packet(peer, class.into())
    }

    /// Queues a copy of an Active Message.
    #[inline(always)]
    pub fn send(
        &mut self,
        peer: Rank,
        class: Class,
        message: &Message,
    ) -> Result<Queued, Declined> {
        let buffer = self.packet_for(peer, class, message)?;
        // A packet that `prepare` opened has not been pushed either.
        let queued = if buffer.len == 0 { Queued::Fresh } else { Queued::Batched };
        buffer.add_message(message);
        Ok(queued)
    }

    /// The room for the payload of a message that is built in place.
    ///
    /// If the next call is a `send` of the same message, or one with a shorter payload, it is
    /// queued with those bytes. Any other call gives the room up.
    pub fn prepare(
        &mut self,
        peer: Rank,
        class: Class,
        message: &Message,
    ) -> Result<&mut [u8], Declined> {
        let buffer = self.packet_for(peer, class, message)?;
        Ok(message.payload_room(&mut buffer.bytes[buffer.len..], buffer.len))
    }

    #[inline(always)]
    fn packet_for(
        &mut self,
        peer: Rank,
        class: Class,
        message: &Message,
    ) -> Result<&mut Buffer<'a>, Declined> {
        message.check(self.config.limits.payload as usize)?;
        let fill = self.fill;
        let (buffer, _) = self.packet_where(
            peer,
            class.into(),
            #[inline(always)]
            |open| open.len + message.encoded_len(open.len) <= fill || open.len == 0,
        )?;
        Ok(buffer)
    }

    /// Queues a message that `send` found no room for, beyond the peer's share and tightly packed.
    pub(crate) fn overdraw(&mut self, peer: Rank, class: Class, message: &Message) -> bool {
        let (lane, reserve) = (Lane::from(class), self.config.limits.buffers.div_ceil(8));
        let buffer = match self.open_packet(peer, lane) {
            Some(open) if open.len + message.encoded_len(open.len) <= open.bytes.len() => Ok(open),
            _ => self.new_packet(peer, lane, reserve),
        };
        buffer.map(|buffer| buffer.add_message(message)).is_ok()
    }
}
