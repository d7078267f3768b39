//! The layouts in which the common suite runs.

use libtest_mimic::Trial;

use crate::launch::Launch;

pub const FAULTS: &str = "--fault loss=0.1,dup=0.05,reorder=0.1,corrupt=0.02";

/// Layouts outside the grid of links, placements and sizes.
const OTHERS: &[(u32, &str)] = &[
    // Shared memory and a network in one job.
    (4, "--link auto --nodes 2 --progress inline"),
    (4, "--link auto --nodes 2 --progress thread"),
    (5, "--link auto --nodes 2 --progress engine"),
    (4, "--link auto --nodes 2 --progress inline,engine,thread,inline FAULTS"),
    // Several ranks for each engine.
    (6, "--link udp --nodes 2 --progress engine"),
    (6, "--link dpdk --nodes 2 --progress engine"),
    (4, "--link dpdk --nodes 2 --progress engine FAULTS"),
    // Frames that a Medium does not fit.
    (3, "--link udp --mtu 1500 --progress inline,engine,inline"),
    (3, "--link udp --mtu 640 --progress inline,engine,inline"),
    (2, "--link udp --mtu 640 --progress inline,engine FAULTS"),
    (2, "--link udp --mtu 640 --progress thread FAULTS"),
    // Engines with several cores.
    (3, "--link shm --progress engine --engine-cores 2"),
    (6, "--link udp --nodes 2 --progress engine --engine-cores 2"),
    (6, "--link dpdk --nodes 2 --progress engine --engine-cores 2"),
    // The largest Mediums.
    (3, "--link shm --max-medium 64K"),
    (3, "--link udp --max-medium 64K --progress inline,engine,thread"),
    (3, "--link dpdk --max-medium 64K --progress inline,engine,thread"),
    (2, "--link udp --max-medium 64K --mtu 1500 --progress thread,engine FAULTS"),
    // Waits that never sleep.
    (2, "--link shm --wait spin --progress inline"),
    (2, "--link udp --wait spin --progress inline,thread"),
    (2, "--link dpdk --wait spin --progress inline,engine"),
    // Each provider of libfabric that needs no hardware, with each way to register.
    (2, "--link ofi --ofi-provider tcp;ofi_rxm --progress inline"),
    (
        3,
        "--link ofi --ofi-provider tcp;ofi_rxm --ofi-registration strict --progress inline,engine,thread",
    ),
    (2, "--link ofi --ofi-provider shm --progress thread,engine"),
    (8, "--link ofi --ofi-provider udp;ofi_rxd --ofi-registration strict --progress thread"),
    (4, "--link auto --network ofi --ofi-provider tcp;ofi_rxm --nodes 2 --progress engine"),
    (2, "--link ofi --ofi-provider shm --progress inline FAULTS"),
    // Cards.
    (1, "--progress firmware"),
    (2, "--link udp --progress inline,firmware"),
    (2, "--link udp --progress firmware"),
    (2, "--link udp --progress thread,firmware --fault loss=0.05"),
    (4, "--link auto --progress engine,thread,firmware,inline"),
    (2, "--link dpdk --max-medium 64K --progress firmware,engine"),
    // The most stations that dpdk joins.
    (16, "--link dpdk --progress engine"),
    // More senders than a mailbox has rings.
    (20, "--link shm --progress inline"),
];

pub fn trials() -> Vec<Trial> {
    let mut layouts = Vec::new();
    for link in ["shm", "udp", "dpdk", "udp FAULTS", "dpdk FAULTS"] {
        for ranks in [1, 2, 3, 8] {
            for progress in placements(ranks) {
                layouts.push((ranks, format!("--link {link} --progress {progress}")));
            }
        }
    }
    layouts.extend(OTHERS.iter().map(|&(ranks, options)| (ranks, options.to_owned())));
    layouts.iter().map(|(ranks, options)| trial(*ranks, options)).collect()
}

/// Each placement alone and, where there are ranks enough, all of them in turn.
fn placements(ranks: u32) -> Vec<String> {
    let each = ["inline", "engine", "thread"];
    let mixed: Vec<_> = each.into_iter().cycle().take(ranks as usize).collect();
    let mut all = each.map(str::to_owned).to_vec();
    all.extend((ranks > 1).then(|| mixed.join(",")));
    all
}

fn trial(ranks: u32, options: &str) -> Trial {
    let traffic = if options == "--progress firmware" {
        "any"
    } else if options.contains("--fault") {
        "lossy"
    } else if ranks == 1 || options.contains("--link shm") {
        "none"
    } else if options.contains("FAULTS") {
        "damaged"
    } else {
        "clean"
    };
    Launch::new(ranks, options.replace("FAULTS", FAULTS))
        .trial("common", move |launch| launch.passes(&format!("common {traffic}")))
}
