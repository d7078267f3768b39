//! A handler and a scenario of your own, under loom. Copy this file, and run it with
//!
//! ```text
//! RUSTFLAGS="--cfg loom" cargo run -p hydrant-loom --example account [-- racy]
//! ```
//!
//! Rank 0 pays into an account that rank 1 keeps. With `racy`, rank 1 reads the balance before it
//! is told of the payment, and loom reports the race.

use hydrant_core::handler::{Call, Handler, Trap};

/// The notification that tells the keeper of a payment.
const PAID: u32 = 0;

/// The same type can be registered with a real job.
pub struct Deposit;

impl Handler for Deposit {
    const NAME: &'static str = "deposit";

    fn run(call: &mut Call) -> Result<(), Trap> {
        let balance = call.get::<u32>(0, 0)? + call.arg(0)?;
        call.set(0, 0, balance)?;
        call.notify(PAID, 1)?;
        call.reply(&balance)
    }
}

#[cfg(loom)]
fn check(is_racy: bool) {
    hydrant_loom::Scenario::new(2, size_of::<u32>()).handler::<Deposit>().run(move |host| {
        if host.rank() == 0 {
            assert_eq!(host.call::<Deposit>(1, &[30], &[]).unwrap(), 30u32.to_le_bytes());
        } else {
            if is_racy {
                host.read(0, 4);
            }
            host.take_notice(PAID);
            assert_eq!(host.read(0, 4), 30u32.to_le_bytes());
        }
    });
}

#[cfg(loom)]
fn main() {
    check(std::env::args().any(|argument| argument == "racy"));
}

#[cfg(not(loom))]
fn main() -> Result<(), &'static str> {
    Err("run it as: RUSTFLAGS='--cfg loom' cargo run -p hydrant-loom --example account")
}

#[cfg(all(test, loom))]
mod tests {
    #[test]
    fn the_scenario_holds() {
        super::check(false);
    }

    #[test]
    #[should_panic = "Causality violation"]
    fn the_race_is_caught() {
        super::check(true);
    }
}
