//! The layouts in which the cases run.

use libtest_mimic::Trial;

use crate::launch::Launch;
use crate::matrix::FAULTS;

/// Every link meets every placement, and each of those meets faults.
const LAYOUTS: &[(u32, &str)] = &[
    (9, "--link shm --progress inline"),
    (4, "--link shm --progress thread"),
    (7, "--link shm --progress engine"),
    (2, "--link shm --progress MIXED"),
    (3, "--link udp --progress inline FAULTS"),
    (6, "--link udp --progress thread"),
    (2, "--link udp --progress engine FAULTS"),
    (5, "--link udp --mtu 1500 --progress MIXED"),
    (2, "--link dpdk --progress inline"),
    (3, "--link dpdk --progress thread FAULTS"),
    (4, "--link dpdk --nodes 2 --progress engine --engine-cores 2"),
    (3, "--link dpdk --progress MIXED"),
    (8, "--link auto --nodes 3 --progress inline"),
    (5, "--link auto --nodes 2 --progress thread"),
    (6, "--link auto --nodes 2 --progress engine"),
    (4, "--link auto --nodes 2 --progress MIXED FAULTS"),
    (1, "--progress inline"),
    (1, "--progress engine"),
    (3, "--link ofi --ofi-provider tcp;ofi_rxm --progress MIXED"),
    (3, "--link udp --progress firmware,inline,engine"),
];

pub fn trials() -> Vec<Trial> {
    let trial = |(seed, &(ranks, options)): (usize, &(u32, &str))| {
        let mixed = ["engine", "inline", "thread"].into_iter().cycle().take(ranks as usize);
        let options = options.replace("MIXED", &Vec::from_iter(mixed).join(","));
        let traffic = if options.contains("FAULTS") { "damaged" } else { "any" };
        Launch::new(ranks, options.replace("FAULTS", FAULTS)).trial("collectives", move |launch| {
            launch.passes(&format!("collectives {traffic} {seed}"))
        })
    };
    LAYOUTS.iter().enumerate().map(trial).collect()
}
