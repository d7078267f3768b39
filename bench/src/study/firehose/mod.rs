//! The four strategies for paged memory, side by side.
//!
//! `contest` gives them turns at one question. Puts are plotted, and `tables` has the applications too.

mod contest;
mod tables;

use hydrant_core::{Pinning, Strategy};

use super::tick;
use crate::Result;
use crate::plot::{Axis, Mark, Plot, Scale, Series};
use crate::programs::Programs;
use crate::rank::Trial;
use crate::rank::paged::{CANNON, LOCK_LIMIT, PUT, SORT};
use crate::unit::MIB;
use contest::{Contest, Heat};

const STRATEGIES: [&str; 4] = ["firehose", "rendezvous", "pin-everything", "bounce"];
/// The working sets for puts, in quarters of a MiB.
const QUARTERS: [usize; 12] = [1, 2, 4, 8, 12, 16, 24, 32, 64, 128, 320, 512];

const APPLICATIONS: [(&str, &Trial); 2] = [("bitonic sort", &SORT), ("Cannon", &CANNON)];
const APPLICATION_RANKS: u32 = 4;
/// So small that a working set can exceed it and still be locked whole.
const APPLICATION_BUDGET: usize = 2 * MIB;
const APPLICATION_SIZES: [usize; 2] = [APPLICATION_BUDGET / 8, APPLICATION_BUDGET * 3];

pub fn measure(programs: &Programs, link: &str, rounds: u32) -> Result<Plot> {
    let heats = |trial, ranks, budget, sizes: &[usize]| -> Result<Vec<Heat>> {
        let mut contest = Contest::start(programs, link, ranks, budget, trial)?;
        let heats = sizes.iter().map(|&bytes| contest.heat(bytes, rounds).inspect(|_| tick()));
        let heats = heats.collect::<Result<_>>()?;
        contest.finish().map(|()| heats)
    };
    let puts = heats(&PUT, 2, LOCK_LIMIT, &QUARTERS.map(|it| it * MIB / 4))?;
    let mut plot = Plot { tables: tables::puts(link, &puts), ..plot(link, &puts) };
    let mut applications = Vec::new();
    for (name, trial) in APPLICATIONS {
        match heats(trial, APPLICATION_RANKS, APPLICATION_BUDGET, &APPLICATION_SIZES) {
            Ok(heats) => applications.extend(heats.into_iter().map(|heat| (name, heat))),
            Err(error) => plot.failure = Some(format!("{name}: {error}")),
        }
    }
    plot.tables += &tables::applications(link, &applications);
    Ok(plot)
}

fn plot(link: &str, heats: &[Heat]) -> Plot {
    let series = (0..).zip(STRATEGIES).map(|(at, name): (usize, _)| {
        let points = heats.iter().filter_map(|heat| {
            let rounds = heat.scores[at].as_ref().ok()?.seconds.rounds.iter();
            Some((heat.bytes as f64, rounds.map(|seconds| seconds * 1e6)))
        });
        Series::new(name, points)
    });
    let marks = [("peer's share", share(LOCK_LIMIT, 2)), ("budget, and lock limit", LOCK_LIMIT)];
    let marks = marks.map(|(text, bytes)| Mark { x: bytes as f64, text: text.into() }).into();
    let title = format!("Blocking 8-byte puts at random places of paged memory, on {link}");
    let y = Axis::new("Time for a put", "µs", Scale::Linear);
    Plot { marks, ..Plot::new(title, Axis::of_bytes("Working set"), y, series.collect()) }
}

/// The bytes of a rank's `budget` that each of so many ranks may keep pinned.
fn share(budget: usize, ranks: u32) -> usize {
    let page = rustix::param::page_size();
    let (bucket, buckets) = (page.ilog2() as u8, (budget / page) as u16);
    let pinning = Pinning { strategy: Strategy::Firehose, strict: true, bucket, buckets };
    usize::from(pinning.per_peer(ranks)) * page
}
