//! What the strategies did, as text.

use std::collections::BTreeSet;

use super::contest::{Heat, Score};
use super::{APPLICATION_BUDGET, APPLICATION_RANKS, LOCK_LIMIT, STRATEGIES, share};
use crate::report::align;
use crate::unit::{Unit, round_bytes};

pub fn puts(link: &str, heats: &[Heat]) -> String {
    let [first, second, third, fourth] = STRATEGIES;
    let mut lines =
        vec![["working set", first, second, third, fourth, "firehose hits"].map(String::from)];
    for heat in heats {
        let [first, second, third, fourth] = [0, 1, 2, 3].map(|at| time(heat, at));
        let hits = count(heat, 0, |it| 100.0 * it.hits / (it.hits + it.moves)) + "%";
        lines.push([round_bytes(heat.bytes), first, second, third, fourth, hits]);
    }
    let title = format!("Time for a blocking 8-byte put at a random place, on {link}.");
    section(&title, LOCK_LIMIT, 2, &align(&lines), heats.iter())
}

pub fn applications(link: &str, heats: &[(&str, Heat)]) -> String {
    let headings = ["application", "working set", "strategy", "time", "hits", "moves"];
    let mut lines = vec![headings.map(String::from)];
    for (name, heat) in heats {
        lines.extend((0..).zip(STRATEGIES).map(|(at, strategy)| {
            let (hits, moves) = (count(heat, at, |it| it.hits), count(heat, at, |it| it.moves));
            [(*name).into(), round_bytes(heat.bytes), strategy.into(), time(heat, at), hits, moves]
        }));
    }
    let title = format!(
        "One run on {APPLICATION_RANKS} ranks, on {link}. A working set is one rank's; hits and \
         moves are the job's."
    );
    let heats = heats.iter().map(|(_, heat)| heat);
    section(&title, APPLICATION_BUDGET, APPLICATION_RANKS, &align(&lines), heats)
}

fn time(heat: &Heat, strategy: usize) -> String {
    heat.scores[strategy]
        .as_ref()
        .map_or("unavailable".into(), |it| Unit::Seconds.show(it.seconds.median))
}

fn count(heat: &Heat, strategy: usize, figure: fn(&Score) -> f64) -> String {
    heat.scores[strategy].as_ref().map_or("-".into(), |it| format!("{:.0}", figure(it)))
}

fn section<'a>(
    title: &str,
    budget: usize,
    ranks: u32,
    table: &str,
    heats: impl Iterator<Item = &'a Heat>,
) -> String {
    let scores = heats.flat_map(|heat| STRATEGIES.iter().zip(&heat.scores));
    let reasons = BTreeSet::from_iter(
        scores.filter_map(|(name, score)| Some(format!("{name} is {}.\n", score.as_ref().err()?))),
    );
    format!(
        "\n{title}\nMedians. A rank's budget is {}, of which each peer may keep {} pinned.\n\n{table}{}",
        round_bytes(budget),
        round_bytes(share(budget, ranks)),
        String::from_iter(reasons)
    )
}
