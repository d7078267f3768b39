//! `hydrant demo`: a few short jobs that check their own answers, and a table of the results.
//!
//! Each [`Scene`] is one `hydrant run` with this program as its ranks. The examples of the API are
//! in [`histogram`], [`halo`] and [`stopped`].

mod check;
mod halo;
mod histogram;
mod launch;
mod pause;
mod rank;
mod scene;
mod stopped;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::ValueEnum;
use hydrant_boot::{LinkKind, Settings};

pub use check::same;
pub use histogram::Count;
pub use rank::{RANK_COMMAND, play};
pub use scene::Scene;

/// Errors here are only ever shown to the user.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs every scene, up to the first that fails.
pub fn run() -> ExitCode {
    // The demo sets these aside, but a misspelt one would trip the user's next job.
    if let Err(error) = Settings::from_env() {
        eprintln!("hydrant demo: {error}");
        return ExitCode::from(2);
    }
    match show(&mut io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("hydrant demo: {error}");
            ExitCode::FAILURE
        }
    }
}

fn show(out: &mut impl Write) -> Result<()> {
    let start = Instant::now();
    let link = introduce(out)?;
    writeln!(out, "\n{}", table::heading())?;
    for &scene in Scene::value_variants() {
        let outcome = launch::run(scene, link);
        writeln!(out, "{}", table::row(scene, link, outcome.as_deref().ok()))?;
        outcome.map_err(|error| format!("{} ({}): {error}", scene.title(), scene.placement()))?;
    }
    writeln!(out, "\n{}", table::LEGEND)?;
    if let Some(caveat) = table::crowding(std::thread::available_parallelism()?.get()) {
        writeln!(out, "{caveat}")?;
    }
    Ok(writeln!(out, "\nAll checks passed in {:.1} s.", start.elapsed().as_secs_f64())?)
}

/// Chooses the link, and says what the jobs will run on.
fn introduce(out: &mut impl Write) -> io::Result<LinkKind> {
    writeln!(out, "Hydrant demo: each rank is a pretend node, so its traffic crosses the link.")?;
    for name in crate::own_job::user_settings() {
        writeln!(out, "Ignoring {}: the demo chooses its own settings.", name.display())?;
    }
    match hydrant_dpdk_sys::available() {
        Ok(()) => Ok(LinkKind::Dpdk),
        Err(reason) => {
            writeln!(out, "Using udp in place of dpdk: {reason}")?;
            Ok(LinkKind::Udp)
        }
    }
}
