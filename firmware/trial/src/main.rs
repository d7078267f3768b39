//! The image of the tests: their native handlers, and ways for a card to fail.
#![no_std]
#![no_main]

#[allow(unsafe_code)]
mod flaws;
mod plain;
#[path = "../../../host/cli/tests/failure/triple.rs"]
mod triple;
#[path = "../../../host/cli/tests/suite/handlers/twins.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod twins;

use hydrant_firmware::{Call, Handler, MAX_BYTES, Trap, image};

use crate::flaws::Crash;
use crate::triple::Triple;
use crate::twins::*;

image!(
    plain::Plain,
    [Echo, Describe, Peek, Poke, Add, Ticket, Route, Digest, Misbehave, Triple, Crash]
);

/// A panic would end the card, so this gives what an engine makes of one.
fn unwind() -> Result<(), Trap> {
    Err(Trap::Refused)
}
