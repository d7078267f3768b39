//! Jobs on four hosts, which are network namespaces on a bridge, with no route out.
//!
//! This program is both the test driver and, as `cluster rank ...`, each rank of its jobs.

mod hosts;
mod jobs;
mod launchers;
#[allow(unsafe_code)]
mod mpi;
mod ranks;
mod refusals;
#[path = "../launcher/scratch.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod scratch;
#[path = "../launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;
#[path = "../failure/survivor.rs"]
mod survivor;
#[path = "../failure/work.rs"]
mod work;

use std::process::ExitCode;

use hydrant::offload::Engine;
use libtest_mimic::{Arguments, Trial};

use crate::hosts::Cluster;

/// A test with hosts of its own.
fn trial(name: &str, test: impl FnOnce(&mut Cluster) + Send + 'static) -> Trial {
    Trial::test(name.replace(' ', "_"), move || {
        test(&mut Cluster::new());
        Ok(())
    })
}

/// Tests that are called what their functions are.
macro_rules! named {
    ($($test:ident),+ $(,)?) => { vec![$(crate::trial(stringify!($test), $test)),+] };
}
use named;

fn main() -> hydrant::Result<ExitCode> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rank", "survive", work, deaths] => survivor::survive(work, deaths.parse().unwrap())?,
        ["rank", "mpi", order, library] => mpi::compare_ranks(order, library)?,
        ["rank", program] => ranks::run(program)?,
        ["stranger", address] => refusals::intrude(address),
        _ if Engine::is_wanted() => return Ok(Engine::new().handler::<work::Triple>().serve()),
        _ => {
            let trials = [jobs::trials(), launchers::trials(), refusals::trials()];
            let trials = trials.into_iter().flatten().collect();
            return Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code());
        }
    }
    Ok(ExitCode::SUCCESS)
}
