//! C and C++ clients, built against an installed prefix and run as jobs.
//!
//! `cargo test` does not build what is installed, so `cargo build` has to come first.

mod endings;
mod jobs;
mod prefix;
mod run;
mod scripts;
#[path = "../../../cli/tests/launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let trials = [endings::trials(), jobs::trials(), scripts::trials()];
    let code = libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code();
    // Not a test of its own, which a filter would leave out.
    match prefix::check_built(&["libhydrant_gasnet.a"]) {
        Err(why) if !arguments.list => {
            eprintln!("error: {why}");
            ExitCode::FAILURE
        }
        _ => code,
    }
}
