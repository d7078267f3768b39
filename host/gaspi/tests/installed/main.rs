//! C, C++ and Fortran programs, built against an installed prefix and run as jobs.
//!
//! `cargo test` does not build what is installed, so `cargo build` has to come first.

mod jobs;
#[path = "../../../gasnet/tests/installed/prefix.rs"]
#[allow(dead_code, reason = "shared with GASNet's tests")]
mod prefix;
mod programs;
#[path = "../../../gasnet/tests/installed/run.rs"]
#[allow(dead_code, reason = "shared with GASNet's tests")]
mod run;
#[path = "../../../cli/tests/launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    // Not a test of its own, which a filter would leave out.
    if let (Err(why), false) =
        (prefix::check_built(&["libhydrant_gaspi.a", "libhydrant_gasnet.a"]), arguments.list)
    {
        eprintln!("error: {why}");
        return ExitCode::FAILURE;
    }
    libtest_mimic::run(&arguments, jobs::trials()).exit_code()
}
