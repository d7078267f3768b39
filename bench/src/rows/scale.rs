//! The rows for what grows with a job, and for what must not.

use super::Target::{Figure, Floor};
use super::{Row, Target};
use crate::part::{Part, pair, part};
use crate::probe::{image, peers, simulated};
use crate::rank::{allocations, footprint};
use crate::unit::MIB;

const MANY: usize = 4096;

pub fn memory() -> Vec<Row> {
    let mut rows = Vec::new();
    for link in ["shm", "udp", "dpdk"] {
        let flood = |trial| part(pair(link), trial);
        let (peak, flat) = (format!("memory.{link}.resident"), format!("memory.{link}.flat"));
        rows.push(Row::new(&peak, flood(&footprint::FLOOD), Figure(16.0 * MIB as f64)).slow());
        rows.push(
            Row::new(flat, flood(&footprint::LONG_FLOOD), Floor(1.05))
                .floor("brief flood", flood(&footprint::FLOOD))
                .baseline(peak)
                .slow()
                .note("Flat is taken to mean within 5% after a flood five times as long."),
        );
    }
    for link in ["shm", "udp", "dpdk", "ofi"] {
        for progress in ["inline", "thread", "engine"] {
            let mut job = pair(link).replace("inline", progress);
            if progress == "engine" {
                job += &format!(" --engine {}", Part::OWN_PROGRAM);
            }
            // A quarter of the paged segment, so that Firehose both hits and misses.
            let subject =
                part(job + " --pinning firehose,strict --pin-budget 256K", &allocations::COUNT);
            let name = format!("memory.{link}.allocations.{progress}");
            rows.push(Row::new(name, subject, Figure(0.0)).exact());
        }
    }
    rows
}

pub fn firmware() -> Vec<Row> {
    let row = |name, probe, most: usize| {
        Row::new(name, Part::probe(probe, 0), Figure(most as f64)).exact()
    };
    vec![
        row("firmware.image", &image::IMAGE, MIB / 4),
        row("firmware.ram", &image::RAM, 2 * MIB)
            .note("It is the same for any job, and the image does not build unless 64 ranks fit."),
    ]
}

pub fn scale() -> Vec<Row> {
    let exact =
        |name, probe, ranks, target| Row::new(name, Part::probe(probe, ranks), target).exact();
    vec![
        exact("scale.idle-peer", &peers::HEAP, 128, Figure(256.0))
            .note("A rank's whole heap, for each rank added from 128 to 255, on udp."),
        exact("scale.idle-peer-core", &peers::CORE, MANY, Figure(256.0))
            .note("The core's block alone, without Firehose."),
        Row::new("scale.empty-poll", Part::probe(&peers::EMPTY_POLL, MANY), Floor(1.2))
            .floor("2 ranks", Part::probe(&peers::EMPTY_POLL, 2))
            .note("A core of 4,096 ranks, without a link."),
        exact("scale.simulated.barrier", &simulated::BARRIER, MANY, Figure(14.0)),
        exact("scale.simulated.allreduce", &simulated::ALLREDUCE, MANY, Figure(14.0)),
        exact("scale.simulated.broadcast", &simulated::BROADCAST, MANY, Target::None),
    ]
}
