//! The rows. A new one is a line here, and a [`Trial`] if it does something new.

use super::Target::{Figure, Floor, Peer};
use super::{Row, Target, collectives, gasnet, scale, served};
use crate::gaspi;
use crate::part::{Part, Work, pair, part};
use crate::rank::{Trial, failure, floors, footprint, link, offload, strided, threads};
use crate::ucx::choices as ucx;

pub fn all() -> Vec<Row> {
    [shm(), udp(), dpdk(), ofi(), through_c(), through_gaspi()]
        .into_iter()
        .chain([offloaded(), progress_thread(), many_threads(), jobs(), deaths()])
        .chain([served::handlers(), served::firehose()])
        .chain([collectives::beside_mpi(), collectives::away(), collectives::overlaps()])
        .chain([scale::memory(), scale::firmware(), scale::scale()])
        .flatten()
        .collect()
}

/// A row of two inline ranks, named after its trial.
fn inline(link: &str, trial: &'static Trial, target: Target) -> Row {
    Row::new(format!("{link}.{}", trial.name), part(pair(link), trial), target).twin(link, 2)
}

/// The point-to-point rows again, with the same targets, through the GASNet-EX API.
fn through_c() -> Vec<Row> {
    let in_c = |name: &String| format!("gasnet.{name}");
    let has_same_trial = |row: &Row| row.twin.is_some_and(|twin| twin.does(&row.subject));
    let rows = [shm(), udp(), dpdk(), ofi()].into_iter().flatten().filter(has_same_trial);
    rows.map(|row| {
        let (name, baseline) = (in_c(&row.name), row.baseline.as_ref().map(in_c));
        Row { name, baseline, through_c: true, ..row }
    })
    .collect()
}

fn through_gaspi() -> Vec<Row> {
    let target = Figure(gaspi::SHARE * gaspi::GPI2_SECONDS);
    let row = Row::new("gaspi.udp.notify", part("-n 2 --link udp", &link::NOTIFY), target)
        .floor("sockets", part(pair("udp"), &floors::SOCKETS))
        .caveat("The target is 0.1× the least of GPI-2's 240 to 310 µs elsewhere. `--gpi2 PREFIX` runs it.");
    vec![Row { through_gaspi: true, ..row }]
}

fn deaths() -> Vec<Row> {
    let row = |(link, progress)| {
        let job = format!("-n 2 --link {link} --progress {progress} --on-failure continue");
        Row::new(format!("job.{link}.death"), part(job, &failure::DEATH), Figure(0.100))
    };
    [("shm", "thread"), ("udp", "thread"), ("dpdk", "engine")].map(row).into()
}

fn shm() -> Vec<Row> {
    let row = |trial, target| inline("shm", trial, target);
    let floor = |trial| part(pair("shm"), trial);
    let by_line = |trial, target| row(trial, target).floor("line", floor(&floors::LINE));
    let put_rate = || {
        row(&link::PUT_RATE, Peer(1.0))
            .floor("store", floor(&floors::STORE))
            .ucx(&ucx::SHM_PUT_RATE)
            .caveat("GASNet has no stand-in, so UCX is the peer. GASNet did 350 M/s elsewhere.")
    };
    vec![
        by_line(&link::ROUND_TRIP, Peer(0.7))
            .ucx(&ucx::SHM_ROUND_TRIP)
            .gasnet(gasnet::SHM_ROUND_TRIP),
        by_line(&link::AM_RATE, Peer(3.0)).ucx(&ucx::SHM_AM_RATE).gasnet(gasnet::SHM_AM_RATE),
        put_rate(),
        Row { name: "shm.view-rate".into(), subject: floor(&link::VIEW_RATE), ..put_rate() },
        row(&link::BANDWIDTH, Floor(0.97))
            .floor("memcpy", floor(&floors::MEMCPY))
            .ucx(&ucx::SHM_BANDWIDTH),
        by_line(&link::BARRIER, Peer(0.7)).gasnet(gasnet::SHM_BARRIER),
        row(&link::PUT, Target::None).floor("line", floor(&floors::LINE)),
        row(&link::GET, Target::None).floor("line", floor(&floors::LINE)),
        row(&link::FETCH_ADD, Target::None).floor("line", floor(&floors::LINE)),
    ]
}

fn udp() -> Vec<Row> {
    let sockets = || part(pair("udp"), &floors::SOCKETS);
    let row = |trial, target| inline("udp", trial, target).floor("sockets", sockets());
    let ethernet = |faults| part(format!("{} --mtu 1500{faults}", pair("udp")), &link::BANDWIDTH);
    vec![
        row(&link::ROUND_TRIP, Floor(1.15))
            .ucx(&ucx::TCP_ROUND_TRIP)
            .gasnet(gasnet::UDP_ROUND_TRIP),
        row(&link::AM_RATE, Peer(25.0)).ucx(&ucx::TCP_AM_RATE).gasnet(gasnet::UDP_RATE),
        row(&link::PUT_RATE, Peer(25.0)).ucx(&ucx::TCP_PUT_RATE).gasnet(gasnet::UDP_RATE),
        row(&link::BANDWIDTH, Peer(1.5)).ucx(&ucx::TCP_BANDWIDTH).gasnet(gasnet::UDP_BANDWIDTH),
        row(&link::BARRIER, Peer(0.6)).gasnet(gasnet::UDP_BARRIER),
        row(&link::PUT, Target::None),
        row(&link::GET, Target::None),
        row(&link::FETCH_ADD, Target::None),
        Row::new("udp.loss", ethernet(" --fault loss=0.01"), Floor(0.8))
            .floor("no loss", ethernet(""))
            .twin("udp", 2)
            .without_gasnet()
            .baseline("udp.bandwidth"),
        inline("udp", &strided::STRIDED, Floor(5.0))
            .floor("per piece", part(pair("udp"), &strided::PER_PIECE))
            .baseline("udp.put-rate"),
        Row::new("udp.notify", part("-n 2 --link udp", &link::NOTIFY), Target::None)
            .floor("sockets", sockets()),
    ]
}

/// With no ofi conduit at hand, the targets are multiples of the best that it did elsewhere.
fn ofi() -> Vec<Row> {
    let row = |trial, target| {
        inline("ofi", trial, target)
            .floor("sockets", part(pair("udp"), &floors::SOCKETS))
            .without_gasnet()
    };
    let against = |trial, bound: f64, elsewhere: f64| Row {
        against_ofi: Some(bound),
        ..row(trial, Figure(bound * elsewhere))
    };
    vec![
        against(&link::ROUND_TRIP, 0.8, 27e-6)
            .caveat("The target is 0.8× the least of GASNet's 27 to 48 µs elsewhere."),
        against(&link::AM_RATE, 10.0, 0.1e6)
            .caveat("The target is 10× GASNet's 0.1 M/s elsewhere."),
        against(&link::PUT_RATE, 10.0, 0.1e6),
        against(&link::BANDWIDTH, 1.0, 3.1e9)
            .caveat("The target is the most of GASNet's 2.1 to 3.1 GB/s elsewhere."),
        row(&link::PUT, Target::None),
        row(&link::GET, Target::None),
    ]
}

fn dpdk() -> Vec<Row> {
    // DPDK starts once in a process, so its floor runs in a job that does not use it.
    let memif = || part(pair("shm"), &floors::MEMIF);
    let row = |trial, target| inline("dpdk", trial, target).floor("memif", memif());
    let rate = |trial| {
        inline("dpdk", trial, Peer(50.0))
            .floor("sockets", part(pair("dpdk"), &floors::SOCKETS))
            .gasnet(gasnet::UDP_RATE)
            .note("The peer is GASNet over udp.")
    };
    vec![
        row(&link::ROUND_TRIP, Floor(1.3)),
        rate(&link::AM_RATE),
        rate(&link::PUT_RATE),
        inline("dpdk", &link::BANDWIDTH, Target::None)
            .floor("memcpy", part(pair("dpdk"), &floors::MEMCPY)),
        row(&link::BARRIER, Target::None),
        row(&link::PUT, Target::None),
        row(&link::GET, Target::None),
        row(&link::FETCH_ADD, Target::None),
    ]
}

fn offloaded() -> Vec<Row> {
    let stopped = |link: &str| {
        let job = format!("-n 2 --link {link} --progress inline,engine --wait spin");
        Row::new(format!("offload.{link}.get"), part(job, &offload::STOPPED_GET), Floor(1.2))
            .floor("inline", part(pair(link), &link::GET))
            .baseline(format!("{link}.round-trip"))
    };
    let away = part("-n 2 --link udp --progress inline,engine", &offload::AWAY);
    let posting = part("-n 2 --link udp --progress engine,inline", &offload::POST_CPU);
    vec![
        stopped("udp"),
        stopped("dpdk"),
        Row::new("offload.udp.away", away, Figure(0.020)).slow(),
        Row::new("offload.udp.host-cpu", posting, Floor(0.03))
            .floor("sendto", part(pair("udp"), &floors::SEND_CPU))
            .note("CPU time to post puts, in bursts. The wait for each burst is left out."),
    ]
}

fn progress_thread() -> Vec<Row> {
    let job = |link: &str| format!("-n 2 --link {link} --progress thread");
    let attentive = |link: &str| {
        let subject = part(job(link), &link::ROUND_TRIP);
        Row::new(format!("thread.{link}.round-trip"), subject, Floor(1.05))
            .floor("inline", part(pair(link), &link::ROUND_TRIP))
            .baseline(format!("{link}.round-trip"))
    };
    vec![
        attentive("shm"),
        attentive("udp"),
        attentive("dpdk"),
        Row::new("thread.udp.away", part(job("udp"), &offload::AWAY), Figure(0.020)).slow(),
    ]
}

fn many_threads() -> Vec<Row> {
    let mut rows = Vec::new();
    for link in ["shm", "udp"] {
        let unpinned = |trial| part(format!("-n 2 --link {link} --no-pin"), trial);
        let row = |name, many, one| {
            Row::new(format!("threads.{link}.{name}"), unpinned(many), Floor(0.5))
                .floor("1 thread", unpinned(one))
        };
        rows.push(row("am-rate", &threads::AM_RATE_8, &link::AM_RATE));
        rows.push(row("fetch-add", &threads::FETCH_ADD_8, &threads::FETCH_ADD_1));
    }
    rows
}

fn jobs() -> Vec<Row> {
    let crowded = |link: &str, target| {
        let subject = part(format!("-n 8 --link {link}"), &link::BARRIER);
        Row::new(format!("job.{link}.barrier-8"), subject, target).twin(link, 8)
    };
    let mut rows = vec![
        crowded("shm", Peer(1.0))
            .floor("line", part(pair("shm"), &floors::LINE))
            .gasnet(gasnet::SHM_BARRIER_8)
            .caveat(
                "GASNet's 13 µs is taken to be for far cores, and to fall to 8.3 for near ones.",
            ),
        crowded("udp", Peer(0.6))
            .floor("sockets", part(pair("udp"), &floors::SOCKETS))
            .gasnet(gasnet::UDP_BARRIER_8)
            .caveat("GASNet took 27 to 30 times the floor; the estimate is 27."),
    ];
    for (link, progress, name) in [
        ("shm", "inline", "idle"),
        ("udp", "engine", "idle"),
        ("dpdk", "engine", "idle"),
        ("shm", "thread", "idle-thread"),
        ("udp", "thread", "idle-thread"),
    ] {
        let idle = part(format!("-n 4 --link {link} --progress {progress}"), &footprint::IDLE);
        rows.push(Row::new(format!("job.{link}.{name}"), idle, Figure(0.02)).slow());
    }
    for link in ["shm", "udp"] {
        let empty = Part { job: pair(link), work: Work::EmptyJob, size: 0 };
        rows.push(Row::new(format!("job.{link}.start"), empty, Figure(0.050)));
        let attach = part(pair(link), &footprint::ATTACH);
        rows.push(Row::new(format!("job.{link}.attach"), attach, Figure(0.050)));
    }
    rows
}
