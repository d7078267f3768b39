//! Any bytes as bootstrap messages: to the hub, to a member, and to a host's keeper.
//!
//! Everything goes over socket pairs of this process. No address in a message is ever called.

mod hub;
mod keeper;
mod member;

use std::os::fd::AsFd;
use std::sync::LazyLock;

use hydrant_boot::{Hosts, Plan, Settings, Tuning};
use rustix::net::{SendFlags, send};
use serde::Serialize;

use crate::Target;
use crate::marks::mark_if;

pub const TARGET: Target = Target {
    name: "bootstrap",
    run,
    seeds,
    marks: &[
        "gathered with the rogue",
        "gathered without the rogue",
        "a mismatch",
        "cut off",
        "met",
        "welcomed",
        "welcome refused",
        "answered",
        "briefed",
        "briefing refused",
        "tuned",
    ],
};

/// The first byte says who listens.
fn run(input: &[u8]) {
    let Some((&listener, rest)) = input.split_first() else { return };
    match listener % 4 {
        0 => member::run(rest),
        1 => keeper::run(rest),
        _ => hub::run(listener / 4, rest),
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let all = [(0, member::seeds()), (1, keeper::seeds())];
    let all = all.into_iter().chain((0..4).map(|job| (4 * job + 2, hub::seeds())));
    all.flat_map(|(first, seeds)| seeds.into_iter().map(move |it| [vec![first], it].concat()))
        .collect()
}

fn encoded(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("it can be encoded")
}

/// `body` behind a header that is right.
fn framed(body: &[u8]) -> Vec<u8> {
    static SOUND: LazyLock<Vec<u8>> = LazyLock::new(|| keeper::briefings()[0].to_bytes());
    [&SOUND[..4], &(body.len() as u32).to_le_bytes(), body].concat()
}

/// The other end may have hung up, or stopped reading.
fn say(socket: impl AsFd, bytes: &[u8]) {
    let _ = send(socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
}

/// Jobs that have every setting between them.
fn jobs() -> Vec<(Hosts, Settings)> {
    let tuning =
        "hydrant-tuning 1\nbarrier 16- * tree radix=8\nbroadcast 2-8 1MiB- pipeline chunk=64K";
    let tuning: Tuning = tuning.parse().expect("the table is sound");
    let jobs = [
        ("aaaa", "--nodes 2 --progress engine --engine-cores 2 --pin-budget 1M --wait sleep"),
        ("aab", "--link udp --mtu 1500 --fault loss=0.1,seed=3 --progress inline,firmware,engine"),
        ("ab", "--link dpdk,udp --dpdk-port p --dpdk-address 192.0.2.1/24 --interface ib0"),
        ("aba", "--network ofi --ofi-provider tcp --on-failure continue --max-medium 16K"),
        ("aaa", "--link dpdk --node-timeout 2 --progress thread"),
    ];
    let job = |(hosts, options): (&str, &str)| {
        let hosts = Hosts::new(hosts.chars().map(|host| (host, host.to_string())));
        let settings: Settings = options.parse().expect("the options are sound");
        (hosts, Settings { tuning: tuning.clone(), ..settings })
    };
    jobs.map(job).into()
}

/// A plan that was accepted answers every question, and its answers agree.
fn check_plan(plan: &Plan) {
    for rank in (0..plan.ranks()).take(16) {
        assert!(plan.ranks_of_station(plan.station_of(rank)).contains(&rank));
        assert!(plan.neighbours(rank).contains(&rank) && plan.node_of(rank) < plan.nodes());
        let server = plan.member_serving(rank);
        assert_eq!(server != rank, plan.uses_engine(rank));
        assert_eq!(plan.host_of(server), plan.host_of(rank));
        assert_eq!(plan.network(server), plan.network(rank));
        assert!(!plan.describe(server).is_empty());
    }
    assert!(plan.pinning().buckets <= hydrant_core::Limits::MOST);
    let Settings { tuning, .. } = plan.settings();
    mark_if(!tuning.rules().is_empty(), "tuned");
    assert_eq!(tuning.to_string().parse::<Tuning>().ok().as_ref(), Some(tuning));
}
