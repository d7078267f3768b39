//! What only a card has. It also has layouts in the common suite, and in other scenes.

pub mod failures;
pub mod service;

use hydrant::offload::{Call, Handler, Trap};

use super::{Program, passing};
use crate::launch::{Launch, trial_image};

/// Rank 1 has the card.
const PAIR: &str = "--link udp --progress inline,firmware";

/// On a card, `firmware/trial/src/flaws.rs` has what it does.
struct Crash;

impl Handler for Crash {
    const NAME: &str = "crash";

    fn run(_: &mut Call) -> Result<(), Trap> {
        Err(Trap::Refused)
    }
}

fn with_trial_image(ranks: u32, options: &str) -> Launch {
    Launch::new(ranks, options).with_image(trial_image())
}
