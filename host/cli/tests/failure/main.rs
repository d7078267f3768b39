//! Jobs that lose ranks.
//!
//! This program is both the test driver and, as `failure rank ...`, each rank of its jobs.
//!
//! - `chaos` kills ranks at random moments of the `work` that they are doing. `CHAOS_RUNS` says how often.
//! - `scenes` each arrange one kind of loss.
//! - `soak` loses nobody, and watches the memory of the same work.

mod chaos;
mod scenes;
mod soak;
#[path = "../launcher/support.rs"]
#[allow(dead_code, reason = "shared with the launcher's tests")]
mod support;
mod survivor;
mod work;

use std::process::{Command, ExitCode};
use std::time::Duration;

use hydrant::offload::Engine;
use libtest_mimic::Arguments;

/// Far beyond what any job needs, even on a busy machine.
const LIMIT: Duration = Duration::from_secs(90);

/// A job of this program, which goes on after a death. `wrapper` goes in front of each rank.
fn launch(ranks: u32, options: &str, wrapper: &[&str], program: &str) -> Command {
    let this = std::env::current_exe().unwrap();
    let mut command = support::command(env!("CARGO_BIN_EXE_hydrant"));
    // As in the suite.
    let link = std::env::var("SUITE_IN_PLACE_OF_UDP").unwrap_or("--link udp".into());
    let options = options.replace("--link udp", &link);
    command.args(format!("run -n {ranks} --no-pin --on-failure continue {options}").split(' '));
    if options.contains("engine") {
        command.arg("--engine").arg(&this);
    }
    if options.contains("firmware") {
        let target = this.ancestors().nth(3).unwrap();
        command.arg("--firmware").arg(target.join("lib/hydrant/hydrant-trial-card"));
    }
    command.arg("--").args(wrapper).arg(this).arg("rank").args(program.split(' '));
    command
}

fn main() -> hydrant::Result<ExitCode> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["rank", "chaos", work, deaths] => survivor::survive(work, deaths.parse().unwrap())?,
        ["rank", "soak"] => soak::work_on()?,
        ["rank", scene] => scenes::play(scene)?,
        _ if Engine::is_wanted() => return Ok(Engine::new().handler::<work::Triple>().serve()),
        _ => {
            let trials =
                scenes::trials().into_iter().chain(chaos::trials()).chain(soak::trials()).collect();
            return Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code());
        }
    }
    Ok(ExitCode::SUCCESS)
}
