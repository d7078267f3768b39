//! A handler of your own under the simulator: no account is overdrawn, whatever the network does.
//!
//! `cargo run -p hydrant-sim --example bank -- --runs 1000`

use std::process::ExitCode;

use hydrant_sim::scenario::{Call, Fault, Handler, Job, Scenario, Trap};

const BANK: u32 = 0;
const DEPOSIT: u64 = 1000;

/// Takes an amount from the balance, if that much is there.
struct Withdraw;

impl Handler for Withdraw {
    const NAME: &'static str = "withdraw";

    fn run(call: &mut Call) -> Result<(), Trap> {
        let balance: u64 = call.get(0, 0)?;
        let left = balance.checked_sub(call.arg(0)?.into()).ok_or(Trap::Refused)?;
        call.set(0, 0, left)
    }
}

fn run_on_the_bank(job: &mut Job) {
    job.store(BANK, 0, &DEPOSIT.to_le_bytes());
    let mut calls = Vec::new();
    for _ in 0..30 {
        let (customer, amount) = (job.random(job.ranks().into()) as u32, job.random(100));
        calls.push((amount, job.call::<Withdraw>(customer, BANK, &[amount as u32], &[])));
    }
    let mut paid = 0;
    for (amount, call) in calls {
        match job.wait(call) {
            Ok(_) => paid += amount,
            Err(fault) => assert_eq!(fault, Fault::HandlerRefused),
        }
    }
    assert!(paid <= DEPOSIT, "the bank paid out {paid}");
    assert_eq!(job.load(BANK, 0, 8), (DEPOSIT - paid).to_le_bytes());
}

fn main() -> ExitCode {
    Scenario::new(4).handler::<Withdraw>().main(run_on_the_bank)
}

#[test]
fn the_books_balance() {
    Scenario::new(4).handler::<Withdraw>().check(0..100, run_on_the_bank).unwrap();
}
