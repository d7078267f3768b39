//! The calls that queue one-sided operations.

use zerocopy::IntoBytes;

use super::Core;
use super::firehose::concerns;
use super::query::Wanted;
use super::work::{Buffer, Transfer};
use crate::handler::REPLY_HEAD;
use crate::wire::{
    FETCH, GATHER, GET, Lane, NOTIFY, PIECE, PUT, Part, RECORD, Record, SCATTER, UPDATE,
};
use crate::{Address, Atomic, Fault, Memory, Rank, Strided};

/// Above this, sending from the source beats copying.
const MOST_COPIED: usize = 4096;

/// Something that finishes later, and is then counted under its tag.
///
/// A write finishes when it is visible at the peer, and a read when it is in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`from`, `to` and `into` say where bytes go")]
pub enum Operation<'a> {
    /// Copies up to [`Core::copy_limit`] bytes now, or 512 for paged memory.
    PutCopy {
        to: Address,
        data: &'a [u8],
    },
    /// Reads `from` until it finishes.
    Put {
        to: Address,
        from: Address,
        len: u64,
    },
    Get {
        from: Address,
        into: Address,
        len: u64,
    },
    /// As `Put`, with pieces that the two cores pack and unpack. Neither end is paged.
    PutStrided {
        to: Address,
        from: Address,
        shape: Strided,
    },
    GetStrided {
        from: Address,
        into: Address,
        shape: Strided,
    },
    /// An atomic that reads the word's earlier value.
    Fetch {
        at: Address,
        op: Atomic,
        into: Address,
    },
    /// An atomic that is only a write.
    Update {
        at: Address,
        op: Atomic,
    },
    /// Sets a notification after every write posted to the peer before it, if `guard` exists there.
    Notify {
        slot: u32,
        value: u32,
        guard: Address,
    },
    /// Runs an offloaded handler. If its reply is wanted, that goes to an address with so much room
    /// for it, behind a [`REPLY_HEAD`].
    Call {
        handler: u8,
        args: &'a [u32],
        payload: &'a [u8],
        reply: Option<(Address, u32)>,
    },
}

/// Why nothing was queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declined {
    /// There is no room now. Poll, and try again.
    Busy,
    /// It can never be done.
    Invalid(Fault),
}

impl From<Fault> for Declined {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault)
    }
}

/// Where queued work went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queued {
    /// Into a packet that was already waiting.
    Batched,
    /// Into a new one. A driver that will not poll soon calls [`Core::push`].
    Fresh,
}

impl<'a> Core<'a> {
    /// The most bytes of an [`Operation::PutCopy`]. It is at least 512.
    #[inline]
    pub fn copy_limit(&self) -> usize {
        (self.fill - RECORD).min(MOST_COPIED)
    }

    /// Queues an operation on `peer`'s memory.
    #[inline(always)]
    pub fn post(
        &mut self,
        peer: Rank,
        operation: Operation,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        if concerns(&operation) && self.firehose.is_some() {
            return self.post_paged(peer, &operation, tag, memory);
        }
        match operation {
            Operation::Call { handler, args, payload, reply } => {
                let (into, len) = (reply.map(|it| it.0), reply.map_or(0, |it| it.1.into()));
                into.map(|into| memory.check(into, REPLY_HEAD as u64 + len)).transpose()?;
                self.call(peer, handler, (args, payload), Wanted::new(tag, into, len))
            }
            Operation::PutCopy { data, .. } if data.len() > self.copy_limit() => {
                Err(Fault::TooLarge.into())
            }
            Operation::PutCopy { to, data } => {
                self.append(peer, Lane::Data, Record::new(PUT, to.public()?, tag, data.len()), data)
            }
            Operation::Put { to, from, len } => {
                memory.check(from, len)?;
                if len >= self.least_native
                    && let Some(queued) = self.post_native(peer, true, (to, from, len), tag, memory)
                {
                    return queued;
                }
                self.put(peer, Transfer { kind: PIECE, tag, from, to, len, ..Transfer::default() })
            }
            Operation::Get { from, into, len } => {
                memory.check(into, len)?;
                if len >= self.least_native
                    && let Some(queued) =
                        self.post_native(peer, false, (from, into, len), tag, memory)
                {
                    return queued;
                }
                let wanted = Wanted::new(tag, Some(into), len);
                self.ask(peer, wanted, GET, from.public()?, len.as_bytes())
            }
            Operation::PutStrided { to, from, shape } => {
                self.put_strided(peer, to, from, &shape, tag, memory)
            }
            Operation::GetStrided { from, into, shape } => {
                self.get_strided(peer, from, into, &shape, tag, memory)
            }
            Operation::Fetch { at, op, into } => {
                let len = op.width() as u64;
                memory.check(into, len)?;
                let wanted = Wanted::new(tag, Some(into), len);
                self.ask(peer, wanted, FETCH, at.public()?, op.encode(&mut [0; _]))
            }
            Operation::Update { at, op } => {
                let mut bytes = [0; _];
                let bytes = op.encode(&mut bytes);
                let record = Record::new(UPDATE, at.public()?, tag, bytes.len());
                self.append(peer, Lane::Data, record, bytes)
            }
            Operation::Notify { slot, value, guard } => {
                self.notify(peer, [slot, value], guard, tag)
            }
        }
    }

    #[inline(always)]
    fn notify(
        &mut self,
        peer: Rank,
        words: [u32; 2],
        guard: Address,
        tag: u32,
    ) -> Result<Queued, Declined> {
        guard.public()?;
        if self.native.is_some()
            && let Some(queued) = self.notify_native(peer, words, guard, tag)
        {
            return queued;
        }
        self.append(peer, Lane::Data, Record::new(NOTIFY, guard, tag, 8), words.as_bytes())
    }

    #[inline(never)]
    fn post_paged(
        &mut self,
        peer: Rank,
        operation: &Operation,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        self.with_firehose(|firehose, core| firehose.submit(core, peer, *operation, tag, memory))
            .unwrap_or(Err(Declined::Busy))
    }

    /// Stops using private buffers for the operations under `tag`, which still finish.
    ///
    /// Results are thrown away. For each range that a put has yet to send, `rehome` is given its
    /// address and length, and returns the address of a copy. See [`holds_released`](Self::holds_released).
    pub fn release(&mut self, tag: u32, mut rehome: impl FnMut(Address, u64) -> Address) {
        self.release_accesses(tag, &mut rehome);
        self.release_posted(tag, &mut rehome);
    }

    pub(super) fn release_posted(
        &mut self,
        tag: u32,
        rehome: &mut dyn FnMut(Address, u64) -> Address,
    ) {
        self.native.iter_mut().for_each(|native| native.release(tag, rehome));
        let is_private = |at: Address| at.segment == Address::PRIVATE;
        for fetch in self.fetches.iter_mut().filter(|fetch| fetch.tag == tag) {
            fetch.into.take_if(|into| is_private(*into));
        }
        for transfer in self.works.iter_mut().map(|work| &mut work.transfer) {
            if transfer.is_put()
                && transfer.owner.is_none()
                && transfer.tag == tag
                && is_private(transfer.from)
            {
                let bounds =
                    transfer.shape.and_then(|shape| shape.local_bounds(transfer.from).ok());
                let (low, len) = bounds.unwrap_or((transfer.from, transfer.len));
                transfer.from = rehome(low, len).plus(transfer.from.offset - low.offset);
            }
        }
    }

    fn put(&mut self, peer: Rank, transfer: Transfer) -> Result<Queued, Declined> {
        transfer.to.public()?;
        self.new_transfer(peer, transfer)?;
        // A notification that comes later must not join a packet that goes earlier.
        self.close_packet(peer, Lane::Data);
        Ok(Queued::Fresh)
    }

    fn put_strided(
        &mut self,
        peer: Rank,
        to: Address,
        from: Address,
        shape: &Strided,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        let (low, span) = shape.local_bounds(from)?;
        memory.check(low, span)?;
        self.put(
            peer,
            Transfer {
                kind: SCATTER,
                tag,
                from,
                to,
                len: shape.bytes(),
                shape: Some(*shape),
                ..Transfer::default()
            },
        )
    }

    fn get_strided(
        &mut self,
        peer: Rank,
        from: Address,
        into: Address,
        shape: &Strided,
        tag: u32,
        memory: &impl Memory,
    ) -> Result<Queued, Declined> {
        let (low, span) = shape.local_bounds(into)?;
        memory.check(low, span)?;
        let mut operands = [0; size_of::<Part>() + 8];
        let (part, count) = operands.split_at_mut(size_of::<Part>());
        part.copy_from_slice(Part { grid: shape.remote, first: shape.first }.as_bytes());
        count.copy_from_slice(shape.count.as_bytes());
        self.ask(
            peer,
            Wanted { tag, into: Some(into), len: shape.bytes(), shape: Some(shape) },
            GATHER,
            from.public()?,
            &operands,
        )
    }

    #[inline(always)]
    pub(super) fn append(
        &mut self,
        peer: Rank,
        lane: Lane,
        record: Record,
        data: &[u8],
    ) -> Result<Queued, Declined> {
        let (buffer, at, queued) = self.append_head(peer, lane, record)?;
        buffer.bytes[at..at + data.len()].copy_from_slice(data);
        Ok(queued)
    }

    /// Queues a record that fits a frame. Returns its packet, and where its bytes go in that.
    #[inline(always)]
    pub(super) fn append_head(
        &mut self,
        peer: Rank,
        lane: Lane,
        record: Record,
    ) -> Result<(&mut Buffer<'a>, usize, Queued), Declined> {
        let (len, fill) = (RECORD + usize::from(record.len.get()), self.fill);
        let (buffer, queued) = self.packet_where(peer, lane, |open| open.len + len <= fill)?;
        let at = buffer.len;
        buffer.len += len;
        buffer.has_writes |= record.is_write();
        buffer.ordered |= record.kind == NOTIFY;
        record.emit(&mut buffer.bytes[at..at + RECORD]);
        Ok((buffer, at + RECORD, queued))
    }
}
