//! The native handler of every rank, which does as its caller asks and counts its runs.

use hydrant_core::handler::{Call, Grant, Handler, Licence, MAX_BYTES, Native, REPLY_HEAD, Trap};
use hydrant_core::message::MAX_ARGS;
use hydrant_core::{Address, Fault, Operation};

use super::pages::{RUNS, SIZE};
use crate::random::{NOISE, mix};

pub(super) const NATIVE: Native = Native::of::<Obliging>();
pub(super) const HOST_HANDLER: u8 = 7;

/// How the handler is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Reply,
    PassOn,
    Refuse,
    Trespass,
    Spin,
    ReplyTwice,
}

impl Answer {
    pub const ALL: [Self; 6] =
        [Self::Reply, Self::PassOn, Self::Refuse, Self::Trespass, Self::Spin, Self::ReplyTwice];

    pub fn outcome(self) -> Result<(), Fault> {
        match self {
            Self::Reply | Self::PassOn => Ok(()),
            Self::Refuse => Err(Fault::HandlerRefused),
            Self::Trespass => Err(Fault::HandlerAccess),
            Self::Spin => Err(Fault::HandlerBudget),
            Self::ReplyTwice => Err(Fault::HandlerReply),
        }
    }
}

/// One call, with the bytes of its payload and of its reply.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub answer: Answer,
    pub payload: usize,
    pub reply: usize,
}

pub(super) fn payload(id: u32, len: usize) -> &'static [u8] {
    &NOISE[id as usize..][..len]
}

/// It depends on every byte of the payload.
fn reply(payload: &[u8], len: usize) -> &'static [u8] {
    let hash = payload.iter().fold(1, |hash, &byte| mix(hash, byte.into()));
    &NOISE[hash as u16 as usize..][..len]
}

impl Request {
    pub(super) fn args(self, id: u32) -> Vec<u32> {
        let mut args = vec![id, self.answer as u32, self.reply as u32];
        args.resize(if self.payload == MAX_BYTES { MAX_ARGS } else { 3 + id as usize % 3 }, 0);
        args
    }

    pub(super) fn operation(self, args: &[u32], into: Address) -> Operation<'_> {
        let (payload, reply) = (payload(args[0], self.payload), Some((into, self.reply as u32)));
        Operation::Call { handler: 0, args, payload, reply }
    }

    pub(super) fn room(self) -> usize {
        REPLY_HEAD + self.reply
    }

    /// What its caller finds if it succeeds.
    pub(super) fn result(self, id: u32) -> Vec<u8> {
        let is_passed = self.answer == Answer::PassOn;
        let bytes = reply(payload(id, self.payload), if is_passed { 0 } else { self.reply });
        [[bytes.len() as u32, is_passed.into()].map(u32::to_le_bytes).as_flattened(), bytes]
            .concat()
    }
}

pub(super) fn licence() -> Licence {
    let (native, host) = (NATIVE.id, u64::from(HOST_HANDLER) + 1);
    let mut licence = Licence { native, host, budget: 100, ..Licence::default() };
    licence.grants[0] = Grant::new(RUNS, SIZE, true);
    licence
}

struct Obliging;

impl Handler for Obliging {
    const NAME: &'static str = "obliging";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.fetch_add(0, call.arg(0)?.into(), 1)?;
        let bytes = reply(call.payload(), call.arg(2)? as usize);
        match Answer::ALL[call.arg(1)? as usize] {
            Answer::Reply => call.reply(bytes),
            Answer::PassOn => call.pass_on(),
            Answer::Refuse => call.reply(bytes).and(Err(Trap::Refused)),
            Answer::Trespass => call.write(0, SIZE, &[1]),
            Answer::Spin => (0..1000).try_for_each(|_| call.get::<u64>(0, 0).map(drop)),
            Answer::ReplyTwice => call.reply(bytes).and_then(|()| call.reply(bytes)),
        }
    }
}
