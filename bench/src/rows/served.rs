//! The rows for what a core does in its host's place: running handlers, and pinning memory.

use super::{Row, Target};
use crate::part::{Part, pair, part};
use crate::rank::{Trial, handlers, link, paged};

pub(super) fn handlers() -> Vec<Row> {
    let rows = |link: &str| {
        let name = |row| format!("handler.{link}.{row}");
        let job = format!("-n 2 --link {link} --progress inline,engine --wait spin");
        let served = |trial| part(format!("{job} --engine {}", Part::OWN_PROGRAM), trial);
        let target = if link == "dpdk" { Target::Floor(1.2) } else { Target::None };
        [
            Row::new(name("ebpf"), served(&handlers::EBPF), target)
                .floor("native", served(&handlers::NATIVE))
                .baseline(format!("{link}.round-trip")),
            Row::new(name("native"), served(&handlers::NATIVE), Target::None)
                .floor("inline AM", part(pair(link), &link::ROUND_TRIP)),
            Row::new(name("cast-rate"), served(&handlers::CAST_RATE), Target::None)
                .floor("inline AM", part(pair(link), &link::AM_RATE)),
        ]
    };
    ["udp", "dpdk"].into_iter().flat_map(rows).collect()
}

pub(super) fn firehose() -> Vec<Row> {
    let rows = |link: &str| {
        let row = |name, trial: &'static Trial, rival| {
            let under = |strategy| Part::pinning(link, 2, strategy, paged::LOCK_LIMIT, trial);
            Row::new(format!("firehose.{link}.{name}"), under("firehose"), Target::Floor(1.05))
                .floor(rival, under(rival))
                .baseline(format!("{link}.round-trip"))
        };
        [
            row("within", &paged::WITHIN, "pin-everything"),
            row("beyond", &paged::BEYOND, "rendezvous")
                .note("pin-everything is unavailable: this is 10× what an ordinary user may lock."),
        ]
    };
    ["udp", "dpdk"].into_iter().flat_map(rows).collect()
}
