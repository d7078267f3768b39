//! Measurements that are no trial of a job: of a core alone, an image, a simulation.
//!
//! They run in a process of their own, so that one which fails or runs out of memory costs only its
//! row. It reads a name and a size from each line of stdin, and prints the cost.

pub mod image;
pub mod peers;
pub mod simulated;

use std::io::{self, BufRead, Write};
use std::time::Duration;

use crate::Result;
use crate::child::Unavailable;
use crate::part::parse_question;
use crate::unit::Unit;

/// For one answer. A large simulation takes many seconds.
pub const LIMIT: Duration = Duration::from_secs(300);

pub struct Probe {
    pub name: &'static str,
    pub unit: Unit,
    /// It is given the size.
    run: fn(usize) -> Result<f64>,
}

pub fn serve() -> Result<()> {
    let probes = || [image::ALL, peers::ALL, simulated::ALL].into_iter().flatten();
    for line in io::stdin().lock().lines() {
        let line = line?;
        let (name, size) = parse_question(&line)?;
        let Some(probe) = probes().find(|it| it.name == name) else {
            let known = Vec::from_iter(probes().map(|it| it.name)).join(", ");
            return Err(format!("no probe is named `{name}`; try {known}").into());
        };
        match (probe.run)(size) {
            Err(error) if error.is::<Unavailable>() => writeln!(io::stdout(), "{error}")?,
            cost => writeln!(io::stdout(), "{:e}", cost?)?,
        }
    }
    Ok(())
}

/// A probe's size as a number of ranks.
fn ranks(size: usize, most: u32) -> Result<u32> {
    let ranks = u32::try_from(size).ok().filter(|it| (2..=most).contains(it));
    Ok(ranks.ok_or_else(|| format!("this takes 2 to {most} ranks, not {size}"))?)
}
