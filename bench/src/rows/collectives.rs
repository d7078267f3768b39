//! The rows of collectives, and of overlap.

use super::{Row, Target};
use crate::part::{pair, part};
use crate::rank::{collective, link, overlap};

/// A pair with a core each, and eight ranks on the two cores.
pub fn beside_mpi() -> Vec<Row> {
    let mut rows = Vec::new();
    for (ranks, suffix) in [(2, ""), (8, "-8")] {
        for link in ["shm", "udp"] {
            let job = if ranks == 2 { pair(link) } else { format!("-n {ranks} --link {link}") };
            for trial in [&link::BARRIER].into_iter().chain(collective::TIMED) {
                let name = format!("collective.{link}{suffix}.{}", trial.name);
                rows.push(Row::new(name, part(&job, trial), Target::None).mpi(link, ranks));
            }
        }
    }
    rows
}

pub fn away() -> Vec<Row> {
    const RANKS: u32 = 6;
    let row = |link: &str, progress: &str, name: &str| {
        let job = format!("-n {RANKS} --link {link} --progress {progress}");
        let name = format!("collective.{link}.{name}");
        Row::new(name, part(job, &collective::AWAY), Target::Figure(0.010)).mpi(link, RANKS).slow()
    };
    vec![
        row("udp", "engine", "away"),
        row("dpdk", "engine", "away"),
        row("shm", "thread", "away-thread"),
        row("udp", "thread", "away-thread"),
    ]
}

pub fn overlaps() -> Vec<Row> {
    let rows = |link: &str| {
        let row = |name: &str, trial| {
            let subject = part(format!("-n 2 --link {link} --progress engine"), trial);
            Row::new(format!("overlap.{link}.{name}"), subject, Target::Figure(0.96))
        };
        [row("put", &overlap::PUT), row("broadcast", &overlap::BROADCAST).mpi(link, 2)]
    };
    ["udp", "dpdk"].into_iter().flat_map(rows).collect()
}
