//! The native handler of these tests. `firmware/trial` has this file too.

use super::{Call, Handler, Trap};

pub struct Triple;

impl Handler for Triple {
    const NAME: &str = "triple";

    fn run(call: &mut Call) -> Result<(), Trap> {
        call.reply(&(3 * u64::from(call.arg(0)?)))
    }
}
