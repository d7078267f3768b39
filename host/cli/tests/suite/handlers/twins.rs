//! The native handlers. `twins.c` has each again, under its name, and `firmware/trial` has this file.

use super::{Call, Handler, MAX_BYTES, Trap, unwind};

macro_rules! handlers {
    ($($(#[$doc:meta])* $type:ident, $name:literal, |$call:ident| $body:block)*) => {
        $(
            $(#[$doc])*
            pub struct $type;

            impl Handler for $type {
                const NAME: &str = $name;

                fn run($call: &mut Call) -> Result<(), Trap> $body
            }
        )*

        #[cfg(not(target_os = "none"))]
        pub fn engine() -> hydrant::offload::Engine {
            hydrant::offload::Engine::new()$(.handler::<$type>())*
        }
    };
}

/// What [`Misbehave`] does. `twins.c` has them in the same order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Nothing,
    Overrun,
    Loop,
    ReplyTwice,
    ReplyTooMuch,
    ReplyAndPass,
    PassAndReply,
    ReplyAndRefuse,
    PassAndRefuse,
    /// A panic without its message. In C, endless recursion.
    Unwind,
    Panic,
}

/// The digest that `twins.c` computes from its constants.
pub fn digest(bytes: &[u8], word: u32) -> u64 {
    let name = ["zero", "one", "two", "three"][word as usize % 4].bytes();
    name.chain(bytes.iter().copied()).fold(0, |sum: u64, byte| {
        let prime = [2, 3, 5, 7, 11, 13, 0x1_0000_000f, u64::MAX - 58][usize::from(byte % 8)];
        (sum.rotate_left(7) ^ u64::from(byte)).wrapping_mul(prime).wrapping_add(sum % 1009)
    })
}

handlers! {
    /// Replies with as much of the payload as there is room for.
    Echo, "echo", |call| {
        let payload = call.payload();
        call.reply(&payload[..payload.len().min(call.reply_room())])
    }

    /// Replies with all that it is told about its call.
    Describe, "describe", |call| {
        let (args, mut words) = (call.args(), [0; 25]);
        let sizes = [args.len(), call.reply_room(), call.payload().len()].map(|it| it as u32);
        words[..2].copy_from_slice(&[call.source(), call.rank()]);
        words[2..5].copy_from_slice(&sizes);
        (0..4).for_each(|segment| words[5 + segment] = call.segment_len(segment) as u32);
        words[9..][..args.len()].copy_from_slice(args);
        call.reply(&words)
    }

    /// Replies from a segment, a signed offset and a length.
    Peek, "peek", |call| {
        let bytes = &mut [0; MAX_BYTES][..call.arg(2)? as usize];
        call.read(call.arg(0)? as usize, call.arg(1)? as i32 as u64, bytes)?;
        call.reply(bytes)
    }

    /// Stores the payload at a segment and a signed offset. Then it sets a slot to a value, if given.
    Poke, "poke", |call| {
        call.write(call.arg(0)? as usize, call.arg(1)? as i32 as u64, call.payload())?;
        if call.args().len() > 2 { call.notify(call.arg(2)?, call.arg(3)?) } else { Ok(()) }
    }

    /// Adds one to a word, atomically, and replies with what it was.
    Add, "add", |call| {
        let earlier = call.fetch_add(0, call.arg(0)?.into(), 1)?;
        call.reply(&earlier)
    }

    /// The same with a load and a store.
    Ticket, "ticket", |call| {
        let earlier: u64 = call.get(0, 0)?;
        call.set(0, 0, earlier + 1)?;
        call.reply(&earlier)
    }

    /// Counts the call, and passes it on if its first argument is odd.
    Route, "route", |call| {
        call.fetch_add(0, 0, 1)?;
        if call.arg(0)? % 2 == 1 { call.pass_on() } else { call.reply(&call.arg(0)?) }
    }

    Digest, "digest", |call| {
        call.reply(&digest(call.payload(), call.arg(0)?))
    }

    /// Counts the call in its segment's only word, and does a [`Deed`].
    Misbehave, "misbehave", |call| {
        call.fetch_add(0, 0, 1)?;
        let (deed, word) = (call.arg(0)?, 7u64);
        match deed {
            _ if deed == Deed::Nothing as u32 => call.reply(&word),
            _ if deed == Deed::Overrun as u32 => call.set(0, 1, word),
            _ if deed == Deed::Loop as u32 => loop {
                call.get::<u64>(0, 0)?;
            },
            _ if deed == Deed::ReplyTwice as u32 => call.reply(&word).and(call.reply(&word)),
            _ if deed == Deed::ReplyTooMuch as u32 => call.reply(&[0u8; 9]),
            _ if deed == Deed::ReplyAndPass as u32 => call.reply(&word).and(call.pass_on()),
            _ if deed == Deed::PassAndReply as u32 => call.pass_on().and(call.reply(&word)),
            _ if deed == Deed::ReplyAndRefuse as u32 => call.reply(&word).and(Err(Trap::Refused)),
            _ if deed == Deed::PassAndRefuse as u32 => call.pass_on().and(Err(Trap::Refused)),
            _ if deed == Deed::Unwind as u32 => unwind(),
            _ => panic!("as the test asked"),
        }
    }
}
